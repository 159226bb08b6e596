#include "src/fixed/choose_format.hpp"

#include "onnx_rewrite/tensor/arithmetic.hpp"
#include "src/fixed/pairs.hpp"
#include "src/scan/int8/rounding.hpp"

namespace scanify::fixed {
namespace {

/// Asks the target about the pairs that one small product gets.
bool takes(const Target& runtime, const Format& format) {
  Model model;
  model.proto.add_opset_import()->set_version(first_opset_for(format.bits()));
  GraphProto& main = *model.proto.mutable_graph();
  const Fact row{Type::float32, Sizes{1, 2}};
  *main.add_input() = declare("x", row);
  *main.add_output() = declare("y", row);
  model.add_initializer(main, "weights", real_tensor(Type::float32, {1, 2, 3, 4}, {2, 2}));
  model.add_initializer(main, "bias", real_tensor(Type::float32, {1, 2}, {2}));
  *main.add_node() = make_node("Gemm", {"x", "weights", "bias"}, "y");

  Editor editor(model);
  const RangesByValue ranges{{"x", Range::between(-1, 3)}, {"y", Range::between(-3, 1)}};
  Graph graph(editor);
  add_pairs(editor, format, ranges, round_weights(graph, format, ranges, {}, {}));
  bool takes_all = true;
  visit_nodes(editor, [&](const Site& site) {
    takes_all = takes_all && (is_op(site.node, "Gemm") || !runtime.obstacle(site.node, site.graph));
  });
  return takes_all;
}

/// Signed integers have a zero point only at 8 bits, where that is worth a bit of precision to many values.
std::vector<Format> activation_formats(int bits, bool prefers_unsigned) {
  std::vector<Format> formats = bits == 8 ? std::vector<Format>{{Type::int8}, {Type::uint8}, {Type::int8, false}}
                                          : std::vector<Format>{{Type::int16, false}, {Type::uint16}};
  if (prefers_unsigned) std::swap(formats[0], formats[1]);
  return formats;
}

}  // namespace

std::optional<Format> choose_format(const Target& runtime, int bits) {
  if (runtime.newest_opset.value_or(first_opset_for(bits)) < first_opset_for(bits)) return std::nullopt;
  for (const bool has_scales_by_channel : {true, false}) {
    for (const bool has_integer_biases : {true, false}) {
      for (Format format : activation_formats(bits, runtime.prefers_unsigned)) {
        format.has_scales_by_channel = has_scales_by_channel;
        format.has_integer_biases = has_integer_biases;
        if (bits == 8 && runtime.may_have(Fault::saturates_8_bit_products)) format.weight_limit = kIntegerProductLimit;
        if (takes(runtime, format)) return format;
      }
    }
  }
  return std::nullopt;
}

}  // namespace scanify::fixed
