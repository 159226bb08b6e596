#include "src/fixed/weights.hpp"

#include <map>

#include "src/scan/int8/calibrator.hpp"

namespace scanify::fixed {
namespace {

/// A bias is stored in 32 bits, and must leave room there for the sum of the products.
constexpr double kLargestBias = 1 << 30;
/// An NPU rescales each channel by a fixed-point factor, which a channel of zeros would make underflow.
constexpr float kLeastShareOfLargestScale = 1e-6F;

/// The weights as [groups, inputs, outputs].
Tensor matrices_of(const Product& product) {
  return product.weights.reshaped(product.layout)
      .transposed({0, 1, 3, 2})
      .reshaped({product.groups(), product.inputs(), product.outputs()});
}

Tensor as_stored(const Tensor& matrices, const Product& product) {
  const Shape& layout = product.layout;
  return matrices.reshaped({layout[0], layout[1], layout[3], layout[2]})
      .transposed({0, 1, 3, 2})
      .reshaped(product.weights.shape());
}

Tensor matrix_of(const Tensor& matrices, int64_t group) {
  return matrices.slice(0, group, 1).reshaped({matrices.shape()[1], matrices.shape()[2]});
}

/// The scales at which the largest weight of each channel just fits.
std::vector<float> tightest_scales(const Product& product, const Format& format) {
  std::vector<float> scales(format.has_scales_by_channel ? product.weights.shape()[product.channel_axis] : 1);
  const Tensor matrices = matrices_of(product);
  size_t channel = 0;
  for (int64_t group = 0; group < product.groups(); ++group) {
    for (const float needed : to_floats(quantize_columns(matrix_of(matrices, group), format.weight_limit).scales)) {
      float& scale = scales[channel++ % scales.size()];
      scale = std::max(scale, needed);
    }
  }
  const float least = kLeastShareOfLargestScale * std::ranges::max(scales);
  for (float& scale : scales) scale = std::max(scale, least);
  return scales;
}

/// A bias has the input's scale times the weights'. Where it would not fit, the weights get a wider scale.
void make_room_for_bias(std::vector<float>& scales, const Tensor& bias, const Grid& input) {
  size_t channel = 0;
  for (const double value : to_reals(bias)) {
    float& scale = scales[channel++ % scales.size()];
    scale = std::max(scale, static_cast<float>(std::abs(value) / input.scale / kLargestBias));
  }
}

Tensor rounded(const Product& product, const std::vector<float>& scales, const Format& format,
               const Observations& observations) {
  const auto rows = observations.rows.find(product.key);
  const Tensor matrices = matrices_of(product);
  std::vector<Tensor> by_group;
  for (int64_t group = 0; group < product.groups(); ++group) {
    Int8Product use{.limit = format.weight_limit, .rounds_rows = false};
    for (int64_t output = 0; output < product.outputs(); ++output) {
      use.least_scales.push_back(scales[((group * product.outputs()) + output) % scales.size()]);
    }
    const Tensor matrix = matrix_of(matrices, group);
    const bool has_rows = rows != observations.rows.end() && !rows->second[group].held_out().empty();
    const std::optional<Rounding> better =
        has_rows ? Calibrator(nullptr).better_than_nearest(matrix, rows->second[group], use) : std::nullopt;
    by_group.push_back(better ? better->columns.values : quantize_columns(matrix, use.limit, use.least_scales).values);
  }
  return as_stored(concat(by_group, 0), product);
}

}  // namespace

WeightsByKey round_weights(Graph& graph, const Format& format, const RangesByValue& ranges,
                           const Observations& observations, const Progress& progress) {
  std::map<std::string, std::pair<Product, std::vector<float>>> scales_by_key;
  for (const NodeProto& node : graph.editor().graph().node()) {
    const std::optional<Product> product = read_product(node, graph);
    if (!product) continue;
    if (!scales_by_key.contains(product->key)) {
      if (!all_finite(product->weights)) {
        fail("the weights of {} hold NaN or infinity, which no integer does", node_text(node));
      }
      scales_by_key.emplace(product->key, std::pair(*product, tightest_scales(*product, format)));
    }
    if (!product->bias || !format.has_integer_biases) continue;
    if (!all_finite(*product->bias)) {
      fail("the bias of {} holds NaN or infinity, which no integer does", node_text(node));
    }
    make_room_for_bias(scales_by_key.at(product->key).second, *product->bias,
                       format.grid_for(ranges.at(node.input(0))));
  }

  WeightsByKey weights;
  for (const auto& [key, entry] : scales_by_key) {
    show_progress(progress, "rounding the weights", std::ssize(weights), std::ssize(scales_by_key));
    const auto& [product, scales] = entry;
    weights.emplace(key, RoundedWeights{rounded(product, scales, format, observations), scales});
  }
  return weights;
}

}  // namespace scanify::fixed
