// Finds a Scan's weights: the matrices that it multiplies its states and its inputs by.
#pragma once

#include "src/scan/scan.hpp"

namespace scanify {

/// A MatMul or a Gemm: output = rows * matrix + addend.
struct Product {
  std::string output;
  std::string rows;
  std::string matrix;
  bool is_matrix_transposed = false;
  std::string addend;  // May be empty.
};

/// It gives nothing unless the node computes just that.
std::optional<Product> read_product(const NodeProto& node);

/// The products whose matrix is the same at every step.
struct WeightProducts {
  std::vector<Product> in_body;
  /// These come before the Scan, and multiply all steps at once. Each gives one of its inputs, at most with a bias, or
  /// rearranged.
  std::vector<Product> projections;
  /// The values on the way from those to the inputs.
  std::vector<std::string> behind_projections;

  std::vector<Product> all() const;
};

/// `outer` is the scope around the Scan.
WeightProducts find_weight_products(const Scan& scan, Scope& outer);

}  // namespace scanify
