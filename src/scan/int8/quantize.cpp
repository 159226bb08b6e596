#include "src/scan/int8/quantize.hpp"

#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"
#include "src/scan/body.hpp"
#include "src/scan/int8/multiplier.hpp"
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

/// By the output of each product.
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

void quantize_projections(const std::vector<Product>& projections, const Roundings& roundings, const Scan& scan,
                          const MakeMatrix& make, NodeFactory& outer) {
  Multiplier multiply(Multiplier::Rows::sequence);
  std::map<std::string, Value> inputs;
  for (const Product& product : projections) {
    const auto [input, is_new] = inputs.try_emplace(product.rows, outer.value(product.rows));
    const Matrix matrix = make(in_8_bits(product, roundings, outer));
    if (is_new && matrix.scale && !scan.is_not_padding.empty()) {
      // One scale covers the whole input, so the padding must not stretch it.
      input->second =
          outer.op("Where", {outer.value(scan.is_not_padding), input->second, outer.number(Type::float32, 0)});
    }
    if (const std::optional<Tensor>& factors = roundings.at(product.output).input_factors; is_new && factors) {
      input->second = input->second * outer.constant(*factors, "input_factors");
    }
    outer.replace_uses(product.output, multiply(input->second, matrix, outer.value(product.addend), outer));
  }
}

void quantize_body(const Roundings& roundings, Scan& scan, const MakeMatrix& make, NodeFactory& outer) {
  Multiplier multiply(Multiplier::Rows::step);
  rewrite_body(scan, outer, [&](const Site& site, NodeFactory& f) -> std::optional<Values> {
    const std::optional<Product> product = read_product(site.node);
    if (!product || !roundings.contains(product->output)) return std::nullopt;
    const Matrix matrix = make(in_8_bits(*product, roundings, outer));
    return Values{multiply(f.value(product->rows), matrix, f.value(product->addend), f)};
  });
}

Obstacle replace_weights(Scan& scan, Int8Product kind, Calibrator& calibrator, const MakeMatrix& make,
                         NodeFactory& outer) {
  const WeightProducts products = find_weight_products(scan, outer.scope());
  if (products.all().empty()) return decline("it multiplies by no matrix of weights");
  for (const Product& product : products.all()) {
    if (Obstacle obstacle = obstacle_to_int8(product, outer.scope())) return obstacle;
  }
  const Roundings in_body = round_weights(products.in_body, kind, calibrator, outer.scope());
  // Scaling the rows takes a node. Before the Scan that runs once, but in the body it would slow each step.
  kind.may_scale_rows = kind.rounds_rows;
  const Roundings before = round_weights(products.projections, kind, calibrator, outer.scope());
  quantize_projections(products.projections, before, scan, make, outer);
  quantize_body(in_body, scan, make, outer);
  return std::nullopt;
}

}  // namespace

Obstacle quantize_to_int8(Scan& scan, Calibrator& calibrator, NodeFactory& outer) {
  return replace_weights(scan, {}, calibrator, std::identity(), outer);
}

OrDeclined<NameSet> store_weights_in_int8(Scan& scan, Calibrator& calibrator, NodeFactory& outer) {
  NameSet names;
  const auto make = [&](const Matrix& matrix) {
    const Value weights = dequantized(matrix, outer);
    names.insert(weights.name);
    return Matrix{.values = weights};
  };
  const Int8Product kind{.limit = std::numeric_limits<int8_t>::max(), .rounds_rows = false};
  if (const Obstacle obstacle = replace_weights(scan, kind, calibrator, make, outer)) return *obstacle;
  return names;
}

bool multiplies_in_8_bits(const Scan& scan) { return has_op(scan.body, "MatMulInteger"); }

}  // namespace scanify
