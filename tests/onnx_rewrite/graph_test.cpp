#include "onnx_rewrite/rewrite/graph.hpp"
#include "tests/support/support.hpp"

namespace scanify::THIS_TEST_FILE {
namespace {

/// `a` is read by a node, in a branch and as an output.
ModelProto branching() {
  return model_of(R"(g (float[3] x, bool c) => (float[3] a, float[3] y) {
    a = Neg (x)
    b = Mul (a, a)
    y = If (c) <then_branch = t () => (float[3] t1) { t1 = Add (a, b) }, else_branch = e () => (float[3] e1) { e1 = Abs (b) }> })");
}

std::vector<std::string> consumer_types(Graph& graph, const std::string& name) {
  std::vector<std::string> types;
  for (const NodeProto* node : graph.consumers(name)) types.push_back(node->op_type());
  return types;
}

TEST_CASE("a graph knows the producer and the consumers of a value") {
  edited(branching(), [](Editor& editor) {
    Graph graph(editor);
    CHECK(graph.producer("b")->op_type() == "Mul");
    CHECK(graph.producer("x") == nullptr);
    CHECK(consumer_types(graph, "a") == std::vector<std::string>{"Mul", "If"});
    CHECK(graph.consumers("y").empty());
    CHECK(graph.is_read("y"));
    CHECK_FALSE(graph.is_read("t1"));
  });
}

TEST_CASE("a patch is applied before the next node is offered") {
  const ModelProto result = edited(branching(), [](Editor& editor) {
    rewrite_nodes(editor, [](const Site& site) -> std::optional<Patch> {
      if (is_op(site.node, "If")) {
        CHECK(site.graph.producer("b")->op_type() == "Abs");
        CHECK(consumer_types(site.graph, "a") == std::vector<std::string>{"If", "Pow"});
      }
      if (!is_op(site.node, "Mul")) return std::nullopt;
      NodeFactory f(site.graph, "square");
      f.bind(f.op("Abs", {f.op("Pow", {f.value("a"), f.number(Type::float32, 2)})}), "b");
      return f.take_patch();
    });
  });
  CHECK(op_types(result.graph()) == "Neg Pow Abs If");
  const NamedTensors feeds{{"x", normal({3})}, {"c", scalar(Type::boolean, 1)}};
  check_close(run(result, feeds), run(branching(), feeds));
}

TEST_CASE("a patch that is dropped leaves no trace") {
  const ModelProto result = edited(branching(), [](Editor& editor) {
    rewrite_nodes(editor, [](const Site& site) {
      NodeFactory f(site.graph, "unused");
      f.replace_uses("a", f.value("x") * f.constant(normal({3}), "weights"));
      return std::nullopt;
    });
  });
  CHECK(result.SerializeAsString() == branching().SerializeAsString());
}

TEST_CASE("replace_uses reaches earlier nodes and branches and keeps an output's name") {
  const ModelProto result = edited(branching(), [](Editor& editor) {
    Graph graph(editor);
    NodeFactory f(graph, "new");
    f.replace_uses("a", f.op("Exp", {f.value("x")}));
    graph.add(f.take_patch());
    graph.commit();
  });
  CHECK(op_types(result.graph()) == "Exp Mul If Identity");
  ModelProto expected = branching();
  expected.mutable_graph()->mutable_node(0)->set_op_type("Exp");
  const NamedTensors feeds{{"x", normal({3})}, {"c", scalar(Type::boolean, 1)}};
  check_close(run(result, feeds), run(expected, feeds));
}

TEST_CASE("a patch that replaces the value of another node leaves the nodes in order") {
  const ModelProto model =
      model_of("g (float[3] x) => (float[3] b, float[3] y) { a = Neg (x) b = Abs (a) y = Sin (x) }");
  const ModelProto result = edited(model, [](Editor& editor) {
    rewrite_nodes(editor, [](const Site& site) -> std::optional<Patch> {
      if (!is_op(site.node, "Sin")) return std::nullopt;
      NodeFactory f(site.graph, "new");
      f.bind(f.op("Cos", {f.value("x")}), "y");
      f.replace_uses("a", f.op("Exp", {f.value("x")}));
      return f.take_patch();
    });
  });
  CHECK(op_types(result.graph()) == "Exp Abs Cos");
}

TEST_CASE("a copy of a copy knows its original") {
  edited(branching(), [](Editor& editor) {
    Names& names = editor.names();
    const std::string copy = names.fresh_for_copy(names.fresh_for_copy("t1", "t1"), "a");
    CHECK(copy == "a_2");
    CHECK(names.original(copy) == "t1");
    CHECK(names.original("a") == "a");
  });
}

TEST_CASE("a Loop's state has its first shape in the body only if the body keeps it") {
  const ModelProto model =
      model_of(R"(g (float[2] x, int64 n, bool go) => (float[A] kept, float[B] grown, float[C] follows) {
    kept, grown, follows = Loop (n, go, x, x, x) <body = b (int64 i, bool c, float[A] k, float[B] g, float[C] f)
        => (bool c2, float[A] k2, float[B] g2, float[C] f2) {
      c2 = Identity (c) k2 = Neg (k) g2 = Concat <axis = 0> (g, k) f2 = Abs (g) }> })");
  std::map<std::string, std::optional<int64_t>> sizes;
  edited(model, [&](Editor& editor) {
    visit_nodes(editor, [&](const Site& site) {
      if (!is_op(site.node, "Neg")) return;
      for (const char* state : {"k", "g", "f"}) sizes[state] = site.graph.fact(state).dim(0).if_known();
    });
  });
  CHECK(sizes == decltype(sizes){{"k", 2}, {"g", std::nullopt}, {"f", std::nullopt}});
}

}  // namespace
}  // namespace scanify::THIS_TEST_FILE
