#include "onnx_rewrite/rewrite/graph.hpp"
#include "tests/support/support.hpp"

namespace scanify::THIS_TEST_FILE {
namespace {

TEST_CASE("only what a rewrite left unread is pruned") {
  const ModelProto model = model_of(R"(g (float[3] x) => (float[3] y) <float[3] a, float[3] shared> {
    a = Mul (x, orphaned)
    shared = Neg (x)
    never_read = Abs (shared)
    y = Add (a, shared) })",
                                    {{"orphaned", normal({3})}, {"spare", normal({3})}});
  const GraphProto graph = edited(model, [](Editor& editor) {
                             rewrite_nodes(editor, [](const Site& site) -> std::optional<Patch> {
                               if (!is_op(site.node, "Add")) return std::nullopt;
                               NodeFactory f(site.graph, "new");
                               f.op("Exp", {f.value("x")});
                               f.bind(f.op("Tanh", {f.value("x")}), "y");
                               return f.take_patch();
                             });
                           }).graph();
  CHECK(op_types(graph) == "Neg Abs Tanh");
  CHECK(names_of(graph.value_info()) == std::vector<std::string>{"shared"});
  REQUIRE(graph.initializer_size() == 1);
  CHECK(graph.initializer(0).name() == "spare");
}

TEST_CASE("what only a branch reads stays") {
  const ModelProto model = model_of(R"(g (float[3] x, bool c) => (float[3] y) {
    a = Neg (x)
    b = Abs (x)
    y = If (c) <then_branch = t () => (float[3] t1) { t1 = Exp (a) }, else_branch = e () => (float[3] e1) { e1 = Exp (x) }> })");
  GraphProto graph = model.graph();
  CHECK(remove_dead_nodes(*graph.mutable_node(), {"y"}) == NameSet{"c", "x"});
  CHECK(op_types(graph) == "Neg If");
}

TEST_CASE("a state is needed if a needed one takes from it at a later step") {
  GraphProto body = model_of(R"(g (float a, float b, float c, float d) => (float y) {
    y = Neg (a) a2 = Abs (b) c2 = Exp (c) d2 = Tanh (d) })")
                        .graph();
  const NameSet needed =
      remove_dead_nodes(*body.mutable_node(), {"y"}, {{"a", "a2"}, {"b", "c"}, {"c", "c2"}, {"d", "d2"}});
  CHECK(needed == NameSet{"a", "b", "c"});
  CHECK(op_types(body) == "Neg Abs Exp");
}

}  // namespace
}  // namespace scanify::THIS_TEST_FILE
