#include "onnx_rewrite/analysis/schema.hpp"
#include "onnx_rewrite/rewrite/graph.hpp"
#include "tests/support/support.hpp"

namespace scanify::THIS_TEST_FILE {
namespace {

using Operation = std::function<Value(NodeFactory&, const Value&)>;

/// y = operation(x), where x [4, 1, 6] is a constant or an input.
ModelProto applied(const Operation& operation, const std::optional<Tensor>& x, int opset) {
  ModelProto model = x ? model_of("g () => (float[] y) { y = Identity (x) }", {{"x", *x}}, opset)
                       : model_of("g (float[A,1,C] x) => (float[] y) { y = Identity (x) }", {}, opset);
  mutable_shape(*model.mutable_graph()->mutable_output(0));  // The checker wants one, and a run does not look at it.
  return edited(model, [&](Editor& editor) {
    rewrite_nodes(editor, [&](const Site& site) {
      NodeFactory f(site.graph, "test");
      f.bind(f.cast(operation(f, f.folded("x")), Type::float32), "y");
      return f.take_patch();
    });
  });
}

struct FactoryCase {
  std::string name;
  Operation operation;
  Tensor expected;
  bool folds = true;
  int first_opset = 9;
};

Tensor each_element(const Tensor& tensor, const std::function<double(double)>& function) {
  std::vector<double> values = to_reals(tensor);
  for (double& value : values) value = function(value);
  return real_tensor(Type::float32, values, tensor.shape());
}

std::vector<FactoryCase> factory_cases(const Tensor& x) {
  using F = NodeFactory&;
  using V = const Value&;
  const auto floats = [](const Ints& list) { return cast(int_list(list), Type::float32); };
  return {{"cast", [](F f, V v) { return f.cast(v, Type::float64); }, x},
          {"concat", [](F f, V v) { return f.concat({v, v}, 1); }, x.broadcast({4, 2, 6})},
          {"reshape", [](F f, V v) { return f.reshape(f.squeeze(v, 1), {3, 8}); }, x.reshaped({3, 8})},
          {"open reshape", [](F f, V v) { return f.reshape(v, {0, -1}); }, x.reshaped({4, 6})},
          {"squeeze", [](F f, V v) { return f.squeeze(v, 1); }, x.reshaped({4, 6})},
          {"unsqueeze", [](F f, V v) { return f.unsqueeze(v, {0, 4}); }, x.reshaped({1, 4, 1, 6, 1})},
          {"transpose", [](F f, V v) { return f.transpose(v, {2, 0, 1}); }, x.transposed({2, 0, 1})},
          {"even split", [](F f, V v) { return f.split(v, 2, 3)[1]; }, x.slice(2, 2, 2)},
          {"uneven split", [](F f, V v) { return f.split(v, 0, Ints{1, 3})[1]; }, x.slice(0, 1, 3)},
          {"reverse", [](F f, V v) { return f.reverse(v, 2); }, x.slice(2, 5, 6, -1), true, 10},
          {"size", [](F f, V v) { return f.size(v, 2); }, floats({6})},
          {"count_to", [](F f, V v) { return f.count_to(f.size(v, 0)); }, floats({0, 1, 2, 3})},
          {"sum", [](F /*f*/, V v) { return v + v + Value(); }, each_element(x, [](double a) { return 2 * a; })},
          {"arithmetic", [](F f, V v) { return ((v * v) - v) / f.number(Type::float32, 4); },
           each_element(x, [](double a) { return ((a * a) - a) / 4; }), false},
          {"clip", [](F f, V v) { return f.clip(v, Type::float32, -0.25F, 0.5F); },
           each_element(x, [](double a) { return std::clamp(a, -0.25, 0.5); }), false},
          {"fail_if", [](F f, V v) { return f.fail_if(f.number(Type::boolean, 0), v, 3); }, x}};
}

TEST_CASE("each operation of the factory gives the same folded and emitted at each opset") {
  const Tensor x = normal({4, 1, 6});
  for (const FactoryCase& each : factory_cases(x)) {
    for (int opset = each.first_opset; opset <= std::min(newest_opset(), 25); ++opset) {
      INFO(each.name, " at opset ", opset);
      const ModelProto folded = applied(each.operation, x, opset);
      if (each.folds) CHECK(op_types(folded.graph()) == "Identity");
      check_close(run(folded, {}), {{"y", each.expected}}, 1e-6);
      check_close(run(applied(each.operation, std::nullopt, opset), {{"x", x}}), {{"y", each.expected}}, 1e-6);
    }
  }
}

TEST_CASE("fail_if stops the run if its condition holds") {
  if (!has_runtime()) return;
  const ModelProto model = applied(
      [](NodeFactory& f, const Value& x) { return f.fail_if(f.number(Type::boolean, 1), x, 3); }, std::nullopt, 17);
  CHECK_THROWS_AS(run(model, {{"x", normal({4, 1, 6})}}), InputError);
}

TEST_CASE("a promised value can be used before its node is added") {
  const Tensor x = normal({4, 1, 6});
  const ModelProto model = applied(
      [](NodeFactory& f, const Value& value) {
        const Value later = f.promise("later", f.fact(value));
        const Value result = f.op("Abs", {later});
        f.bind(f.op("Neg", {value}), later.name);
        return result;
      },
      std::nullopt, 17);
  CHECK(op_types(model.graph()) == "Neg Abs Cast");
  check_close(run(model, {{"x", x}}), {{"y", each_element(x, [](double a) { return std::abs(a); })}}, 0);
}

}  // namespace
}  // namespace scanify::THIS_TEST_FILE
