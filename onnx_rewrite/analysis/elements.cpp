#include "onnx_rewrite/analysis/elements.hpp"

#include <algorithm>
#include <bit>

#include "onnx_rewrite/analysis/fold.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/graph/operators.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"

namespace onnx_rewrite {
namespace {

/// These bound the work: for one value, and for all together.
constexpr int64_t kMostElements = int64_t{1} << 20;
constexpr int64_t kMostElementsInAll = int64_t{1} << 24;

bool moves_elements(const NodeProto& node) {
  const Elements kind = traits_of(node).elements;
  return kind == Elements::same || kind == Elements::moved || kind == Elements::joined || is_op(node, "ScatterND");
}

bool is_data(const NodeProto& node, int operand) {
  return operand == 0 || is_op(node, "Concat") || (is_op(node, "ScatterND") && operand == 2);
}

std::optional<std::vector<Tensor>> scattered(const Tensor& data, const Ints& slices, const Tensor& updates) {
  Ints codes = to_ints(data);
  const Ints written = to_ints(updates);
  const size_t width = written.size() / slices.size();
  for (size_t at = 0; at < slices.size() * width; ++at) {
    const size_t place = (slices[at / width] * width) + (at % width);
    if (place >= codes.size()) return std::nullopt;
    codes[place] = written[at];
  }
  return std::vector{int_tensor(codes, data.shape())};
}

}  // namespace

std::optional<Ints> scattered_slices(const NodeProto& scatter, Scope& scope) {
  const std::optional<Tensor> indices = scope.constant(input_of(scatter, 1));
  if (!indices || indices->rank() == 0 || indices->size() == 0 ||
      string_attribute(scatter, "reduction", "none") != "none") {
    return std::nullopt;
  }
  const Fact data = scope.fact(input_of(scatter, 0));
  const int64_t depth = indices->shape().back();
  const Ints places = to_ints(*indices);
  Ints slices(places.size() / depth);
  for (int64_t at = 0; at < std::ssize(places); ++at) {
    const int64_t size = data.dim(at % depth).if_known().value_or(0);
    if (places[at] < -size || places[at] >= size) return std::nullopt;
    slices[at / depth] = (slices[at / depth] * size) + checked_axis(places[at], size);
  }
  return slices;
}

ElementOrigins::ElementOrigins(const Nodes& nodes, Scope& scope) : scope_(scope) {
  for (const NodeProto& node : nodes) {
    const std::vector<Tensor> results = moved_codes(node).value_or(std::vector<Tensor>());
    for (int at = 0; at < std::ssize(results); ++at) {
      const std::string& name = output_of(node, at);
      if (scope.fact(name).fixed_shape() != results[at].shape()) continue;
      elements_so_far_ += results[at].size();
      codes_.emplace(name, results[at]);
      moved_.insert(name);
    }
  }
}

std::optional<Tensor> ElementOrigins::codes_of(const std::string& name) {
  if (const auto found = codes_.find(name); found != codes_.end()) return found->second;
  const std::optional<Shape> shape = scope_.fact(name).fixed_shape();
  const int64_t count = shape ? element_count(*shape).value_or(0) : 0;
  if (!shape || count < 1 || count > std::min(kMostElements, kMostElementsInAll - elements_so_far_)) {
    return std::nullopt;
  }
  elements_so_far_ += count;
  Ints codes;
  for (int32_t place = 0; place < count; ++place) {
    codes.push_back(std::bit_cast<int64_t>(Element{static_cast<int32_t>(sources_.size()), place}));
  }
  sources_.push_back(name);
  return codes_.emplace(name, int_tensor(codes, *shape)).first->second;
}

std::optional<std::vector<Tensor>> ElementOrigins::moved_codes(const NodeProto& node) {
  if (!moves_elements(node) || elements_so_far_ >= kMostElementsInAll) return std::nullopt;
  Operands operands;
  for (int at = 0; at < node.input_size(); ++at) {
    const std::string& name = node.input(at);
    if (!operands.emplace_back(is_data(node, at) ? codes_of(name) : scope_.constant(name)) && !name.empty()) {
      return std::nullopt;
    }
  }
  if (!is_op(node, "ScatterND")) return fold(node, operands, scope_.editor());
  const std::optional<Ints> slices = scattered_slices(node, scope_);
  operands.resize(3);
  const std::optional<Tensor> data = operands[0];
  const std::optional<Tensor> updates = operands[2];
  return slices && data && updates ? scattered(*data, *slices, *updates) : std::nullopt;
}

std::optional<ElementList> ElementOrigins::of(const std::string& name) {
  const std::optional<Tensor> codes = codes_of(name);
  if (!codes) return std::nullopt;
  ElementList elements;
  for (const int64_t code : to_ints(*codes)) elements.push_back(std::bit_cast<Element>(code));
  return elements;
}

}  // namespace onnx_rewrite
