#include "onnx_rewrite/rewrite/graph.hpp"
#include "tests/support/support.hpp"

namespace scanify::THIS_TEST_FILE {
namespace {

/// Each Neg that is named in `readers` becomes a product with the constant.
ModelProto reading(const Tensor& constant, const NameSet& readers) {
  const ModelProto model = model_of(
      R"(g (float[2,1] x, bool c) => (float[2,A] main, float[2,B] first, float[2,C] second, float[2,D] chosen) {
    main = Neg (x)
    first = Scan (x) <num_scan_inputs = 1, body = b1 (float[1] s1) => (float[B] in_first) { in_first = Neg (s1) }>
    second = Scan (x) <num_scan_inputs = 1, body = b2 (float[1] s2) => (float[C] in_second) { in_second = Neg (s2) }>
    chosen = If (c) <then_branch = t () => (float[2,E] in_branch) { in_branch = Neg (x) }, else_branch = e () => (float[2,F] other) { other = Abs (x) }> })");
  return edited(model, [&](Editor& editor) {
    rewrite_nodes(editor, [&](const Site& site) -> std::optional<Patch> {
      if (!readers.contains(site.node.output(0))) return std::nullopt;
      NodeFactory f(site.graph, "new");
      f.bind(f.value(site.node.input(0)) * f.constant(constant, "weights"), site.node.output(0));
      return f.take_patch();
    });
  });
}

/// The names of the graphs that have an initializer.
std::string owners(ModelProto model) {
  std::vector<std::string> names;
  for_each_graph(*model.mutable_graph(),
                 [&](const GraphProto& graph) { names.insert(names.end(), graph.initializer_size(), graph.name()); });
  return fmt::to_string(fmt::join(names, " "));
}

TEST_CASE("a small constant is copied to each body that reads it") {
  CHECK(owners(reading(normal({3}), {"main", "in_first", "in_second"})) == "g b1 b2");
}

TEST_CASE("a large constant is stored once around all its readers") {
  const Tensor large = normal({1000});
  CHECK(owners(reading(large, {"in_first"})) == "b1");
  CHECK(owners(reading(large, {"in_first", "in_second"})) == "g");
}

TEST_CASE("a branch owns no new constant") {
  for (const int64_t size : {3, 1000}) CHECK(owners(reading(normal({size}), {"in_branch"})) == "g");
}

TEST_CASE("equal constants are one and those that nobody reads are not stored") {
  const ModelProto result = edited(model_of("g (float[1] x) => (float[1] y) { y = Neg (x) }"), [](Editor& editor) {
    ConstantPool& pool = editor.constants();
    CHECK(pool.add(int_list({1, 2}), "x") == "x_2");
    CHECK(pool.add(int_list({1, 2}), "other") == "x_2");
    CHECK(pool.add(int_tensor({1, 2}, {2, 1}), "column") == "column");
    CHECK(to_ints(*pool.find("x_2")) == Ints{1, 2});
    CHECK(pool.find("other") == nullptr);
  });
  CHECK(owners(result).empty());
}

}  // namespace
}  // namespace scanify::THIS_TEST_FILE
