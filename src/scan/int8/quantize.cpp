#include "src/scan/int8/quantize.hpp"

#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"
#include "src/scan/body.hpp"
#include "src/scan/int8/multiplier.hpp"
#include "src/scan/int8/shared_projections.hpp"
#include "src/scan/products.hpp"

namespace scanify {
namespace {

/// 16-bit weights are read as they are stored, and not through the Cast that widens them.
std::optional<Tensor> stored_weights(const std::string& name, Scope& scope) {
  const NodeProto* cast = scope.producer(name);
  const bool is_widened = cast != nullptr && is_op(*cast, "Cast") && is_floating(scope.fact(input_of(*cast, 0)).type) &&
                          bits_of(scope.fact(input_of(*cast, 0)).type) == 16;
  return scope.constant(is_widened ? cast->input(0) : name);
}

Obstacle obstacle_to_int8(const Product& product, Scope& scope) {
  const Type type = scope.fact(product.matrix).type;
  if (type == Type::float64) return decline("it computes in double");
  const std::optional<Tensor> weights = stored_weights(product.matrix, scope);
  if (!weights) return decline("its weights are known only at run time");
  if (type != Type::float32) return decline("it computes in {}", name_of(type));
  if (!all_finite(*weights)) return decline("its weights hold NaN or infinity");
  return std::nullopt;
}

/// The key is the output of each product.
using Roundings = std::map<std::string, Rounding>;
/// Makes what a product is to multiply by, of its 8-bit matrix.
using MakeMatrix = std::function<Matrix(const Matrix&)>;

Roundings round_weights(const std::vector<Product>& products, const Int8Product& kind, Calibrator& calibrator,
                        Scope& scope) {
  std::map<std::string, std::vector<const Product*>> by_rows;
  for (const Product& product : products) by_rows[product.rows].push_back(&product);
  Roundings roundings;
  for (const auto& [rows, group] : by_rows) {
    std::vector<Tensor> matrices;
    for (const Product* product : group) {
      const Tensor weights = stored_weights(product->matrix, scope).value();  // NOLINT(*-optional-access): checked
      matrices.push_back(product->is_matrix_transposed ? weights.transposed({1, 0}) : weights);
    }
    const std::vector<Rounding> rounded = calibrator.round(matrices, kind);
    for (size_t at = 0; at < group.size(); ++at) roundings.emplace(group[at]->output, rounded[at]);
  }
  return roundings;
}

Matrix in_8_bits(const Product& product, const Roundings& roundings, NodeFactory& f) {
  const QuantizedColumns& columns = roundings.at(product.output).columns;
  return {.values = {&f, product.matrix + "_int8", columns.values},
          .scale = {&f, product.matrix + "_scale", columns.scales}};
}

/// Before opset 13 a DequantizeLinear has only one scale.
Value dequantized(const Matrix& matrix, NodeFactory& f) {
  if (f.opset() < 13) {
    return f.op("DequantizeLinear", {matrix.values, f.number(Type::float32, 1), f.number(Type::int8, 0)}) *
           matrix.scale;
  }
  const Tensor zeros = scalar(Type::int8, 0).broadcast(f.fact(matrix.scale).fixed_shape().value_or(Shape()));
  return f.op("DequantizeLinear", {matrix.values, matrix.scale, f.constant(zeros, "zero_points")});
}

Value product_of_scaled(const ScaledRows& scaled, const Matrix& matrix, const Value& addend, Multiplier& multiply,
                        NodeFactory& f) {
  if (!scaled.peaks) return multiply(scaled.rows, matrix, addend, f);
  return (multiply(scaled.rows, matrix, {}, f) * scaled.peaks) + addend;
}

/// The left-hand side of a projection that multiplies in 8 bits.
Value rows_to_quantize(const std::string& name, const Rounding& rounding, const Scan& scan, NodeFactory& outer) {
  Value rows = outer.value(name);
  if (!scan.is_not_padding.empty()) {
    // Or the signs in the padding would count for the zero point.
    rows = outer.op("Where", {outer.value(scan.is_not_padding), rows, outer.number(Type::float32, 0)});
  }
  return rounding.input_factors ? rows * outer.constant(*rounding.input_factors, "input_factors") : rows;
}

void quantize_projections(const WeightProducts& products, const Roundings& roundings, RowScales scales, Scan& scan,
                          const MakeMatrix& make, const Site& site, NodeFactory& outer) {
  Multiplier multiply(Multiplier::Rows::sequence);
  std::map<std::string, ScaledRows> inputs;
  Renames for_this_scan_only;
  for (const Product& product : products.projections) {
    const Matrix matrix = make(in_8_bits(product, roundings, outer));
    const auto [input, is_new] = inputs.try_emplace(product.rows, ScaledRows{outer.value(product.rows)});
    if (is_new && matrix.scale) {
      const Value rows = rows_to_quantize(product.rows, roundings.at(product.output), scan, outer);
      input->second = scales == RowScales::own ? scaled_to_unit_peaks(rows, outer) : ScaledRows{rows};
    }
    const Value rounded = product_of_scaled(input->second, matrix, outer.value(product.addend), multiply, outer);
    if (has_other_readers(product.output, site)) {
      for_this_scan_only[product.output] = rounded.name;
    } else {
      outer.replace_uses(product.output, rounded);
    }
  }
  if (!for_this_scan_only.empty()) reroute_inputs(scan, products, for_this_scan_only, outer);
}

NameSet products_of_loud_rows(const std::vector<Product>& in_body, Scan& scan, NodeFactory& outer) {
  Body body(scan, outer);
  NameSet loud;
  for (const Product& product : in_body) {
    if (may_be_loud(product.rows, scan, body)) loud.insert(product.output);
  }
  return loud;
}

/// `loud` has the products whose rows need scales of their own.
void quantize_body(const Roundings& roundings, const NameSet& loud, Scan& scan, const MakeMatrix& make,
                   NodeFactory& outer) {
  Multiplier multiply(Multiplier::Rows::step);
  std::map<std::string, std::pair<std::string, std::string>> scaled_rows;  // Each with its peaks.
  rewrite_body(scan, outer, [&](const Site& site, NodeFactory& f) -> std::optional<Values> {
    const std::optional<Product> product = read_product(site.node);
    if (!product || !roundings.contains(product->output)) return std::nullopt;
    const Matrix matrix = make(in_8_bits(*product, roundings, outer));
    const auto [names, is_new] = scaled_rows.try_emplace(product->rows, product->rows, "");
    if (is_new && matrix.scale && loud.contains(product->output)) {
      const ScaledRows scaled = scaled_to_unit_peaks(f.value(product->rows), f);
      names->second = {scaled.rows.name, scaled.peaks.name};
    }
    const ScaledRows rows{f.value(names->second.first), f.value(names->second.second)};
    return Values{product_of_scaled(rows, matrix, f.value(product->addend), multiply, f)};
  });
}

Obstacle replace_weights(Scan& scan, Int8Product kind, RowScales scales, Calibrator& calibrator, const MakeMatrix& make,
                         const Site& site, NodeFactory& outer) {
  const WeightProducts products = find_weight_products(scan, outer.scope());
  if (products.all().empty()) return decline("it multiplies by no matrix of weights");
  for (const Product& product : products.all()) {
    if (Obstacle obstacle = obstacle_to_int8(product, outer.scope())) return obstacle;
  }
  const Roundings in_body = round_weights(products.in_body, kind, calibrator, outer.scope());
  // Scaling the rows takes a node. Before the Scan that runs once, but in the body it would slow each step.
  kind.may_scale_rows = kind.rounds_rows;
  const Roundings before = round_weights(products.projections, kind, calibrator, outer.scope());
  quantize_projections(products, before, scales, scan, make, site, outer);
  const NameSet loud = scales == RowScales::own ? products_of_loud_rows(products.in_body, scan, outer) : NameSet();
  quantize_body(in_body, loud, scan, make, outer);
  return std::nullopt;
}

}  // namespace

Obstacle quantize_to_int8(Scan& scan, RowScales scales, Calibrator& calibrator, const Site& site, NodeFactory& outer) {
  return replace_weights(scan, {}, scales, calibrator, std::identity(), site, outer);
}

OrDeclined<NameSet> store_weights_in_int8(Scan& scan, Calibrator& calibrator, const Site& site, NodeFactory& outer) {
  NameSet names;
  const auto make = [&](const Matrix& matrix) {
    const Value weights = dequantized(matrix, outer);
    names.insert(weights.name);
    return Matrix{.values = weights};
  };
  const Int8Product kind{.limit = std::numeric_limits<int8_t>::max(), .rounds_rows = false};
  if (const Obstacle obstacle = replace_weights(scan, kind, RowScales::shared, calibrator, make, site, outer)) {
    return *obstacle;
  }
  return names;
}

bool multiplies_in_8_bits(const Scan& scan) { return has_op(scan.body, "MatMulInteger"); }

}  // namespace scanify
