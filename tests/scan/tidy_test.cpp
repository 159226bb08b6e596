#include "src/scan/tidy/tidy.hpp"

#include "onnx_rewrite/rewrite/graph.hpp"
#include "src/emit/emit_scan.hpp"
#include "src/import/import_scan.hpp"
#include "src/scan/body.hpp"
#include "tests/support/support.hpp"

namespace scanify::THIS_TEST_FILE {
namespace {

/// Applies one rewrite to a Scan with this body, checks that the outputs stay, and gives the new body. The body
/// reads the states h and w and the step x, and defines h2 and w2.
GraphProto simplified(void (*rewrite)(Scan&, NodeFactory&), const std::string& nodes) {
  NamedTensors constants{{"W", normal({3, 4})},
                         {"R", normal({4, 4})},
                         {"WR", normal({7, 4})},
                         {"WRt", normal({4, 7})},
                         {"b", normal({4})},
                         {"no", scalar(Type::boolean, 0)},
                         {"yes", scalar(Type::boolean, 1)},
                         {"rate", scalar(Type::float32, 0)}};
  for (int64_t at = 0; at <= 4; ++at) constants.emplace(fmt::format("n{}", at), int_list({at}));
  const ModelProto original = model_of(R"(g (float[T,2,3] X, float[2,4] h0) => (float[2,4] last, float[T,2,4] Y) {
    last, last_w, Y = Scan (h0, W, X) <num_scan_inputs = 1, body = b (float[2,4] h, float[3,4] w, float[2,3] x)
      => (float[2,4] h2, float[3,4] w2, float[2,4] y) {)" +
                                           nodes + " y = Neg (h2) }> }",
                                       constants);

  const ModelProto result = edited(original, [&](Editor& editor) {
    rewrite_nodes(editor, [&](const Site& site) -> std::optional<Patch> {
      if (!is_op(site.node, "Scan")) return std::nullopt;
      NodeFactory factory(site.graph, "scan");
      Scan scan = import_scan(site, factory);
      rewrite(scan, factory);
      emit_scan(std::move(scan), factory);
      return factory.take_patch();
    });
  });
  const NamedTensors feeds{{"X", normal({5, 2, 3})}, {"h0", normal({2, 4})}};
  check_close(run(checked(result).model, feeds), run(original, feeds));
  return graph_attribute(first(result, "Scan"), "body");
}

const std::string kStep = " p = MatMul (x, w) s = Add (p, h) w2 = Neg (w) ";

TEST_CASE("dead nodes and states go") {
  const GraphProto body = simplified([](Scan& scan, NodeFactory&) { remove_dead_code(scan); },
                                     "p = MatMul (x, W) h2 = Add (p, h) idle = Exp (h) w2 = Abs (w)");
  CHECK(count(body, "Exp") + count(body, "Abs") == 0);
  CHECK(body.input_size() == 2);
}

TEST_CASE("Identity and idle Dropout and an undone Unsqueeze are bypassed") {
  const GraphProto body = simplified(
      bypass_no_ops,
      kStep + "a = Identity (s) c = Dropout (a, rate, no) d = Unsqueeze (c, n1) e = Squeeze (d, n1) h2 = Tanh (e)");
  CHECK(count(body, "Identity") + count(body, "Dropout") + count(body, "Squeeze") == 0);
}

TEST_CASE("a Dropout that trains or whose mask is read stays") {
  CHECK(count(simplified(bypass_no_ops, kStep + "h2 = Dropout (s, rate, yes)"), "Dropout") == 1);
  CHECK(count(simplified(bypass_no_ops, kStep + "a, mask = Dropout (s) h2 = Where (mask, a, h)"), "Dropout") == 1);
}

TEST_CASE("only a state that never changes becomes a constant") {
  const auto rewrite = [](Scan& scan, NodeFactory& outer) {
    bypass_no_ops(scan, outer);
    drop_unchanged_states(scan, outer);
  };
  CHECK(simplified(rewrite, "p = MatMul (x, w) h2 = Add (p, h) w2 = Identity (w)").input_size() == 2);
  CHECK(simplified(rewrite, kStep + "h2 = Tanh (s)").input_size() == 3);
}

TEST_CASE("what is the same at every step moves out unless it is random") {
  const GraphProto body =
      simplified(hoist_invariants, kStep +
                                       "e = Exp (R) v = Sqrt (e) m = MatMul (s, v) "
                                       "one = RandomUniformLike <low = 1.0, high = 1.0> (b) h2 = Mul (m, one)");
  CHECK(count(body, "Exp") + count(body, "Sqrt") == 0);
  CHECK(count(body, "RandomUniformLike") == 1);
}

TEST_CASE("Slices become a Split only if they tile the axis") {
  const auto slices = [](const std::string& left, const std::string& right) {
    return simplified(
        merge_slices,
        fmt::format("{}r = Slice (s, {}, n1) l = Slice (s, {}, n1) h2 = Concat <axis = 1> (r, l)", kStep, right, left));
  };
  const GraphProto tiled = slices("n0, n1", "n1, n4");
  CHECK(count(tiled, "Split") == 1);
  CHECK(count(tiled, "Slice") == 0);
  CHECK(count(slices("n0, n2", "n1, n3"), "Slice") == 2);
  CHECK(count(slices("n0, n2", "n0, n2"), "Slice") == 2);
}

TEST_CASE("the input projection and its bias move out") {
  const GraphProto body =
      simplified(hoist_projections, "p = MatMul (x, W) q = Add (b, p) h2 = Mul (q, h) w2 = Neg (w)");
  CHECK(count(body, "MatMul") + count(body, "Add") == 0);
}

TEST_CASE("the input leaves a product that it shares with the state") {
  for (const char* product :
       {"h2 = MatMul (both, WR)", "h2 = Gemm <transB = 1> (both, WRt, b)", "h2 = Gemm (both, WR, h)"}) {
    for (const char* parts : {"x, h", "h, x"}) {
      const GraphProto body =
          simplified(hoist_projections, fmt::format("w2 = Neg (w) both = Concat <axis = -1> ({}) {}", parts, product));
      CHECK(count(body, "Concat") == 0);
      CHECK(count(body, "MatMul") + count(body, "Gemm") == 1);
    }
  }
}

TEST_CASE("a product that is scaled or has changing weights stays") {
  CHECK(count(simplified(hoist_projections, kStep + "h2 = Tanh (s)"), "MatMul") == 1);
  CHECK(count(simplified(hoist_projections, "w2 = Neg (w) h2 = Gemm <alpha = 0.5> (x, W, h)"), "Gemm") == 1);
}

TEST_CASE("the body gets its own weights") {
  CHECK(simplified(give_body_its_constants, kStep + "h2 = Gemm (s, R, b)").initializer_size() == 2);
}

TEST_CASE("nodes can be added at the end of the body and after the Scan") {
  const auto negate_twice = [](Scan& scan, NodeFactory& outer) {
    Scan::ScannedTensor& output = scan.outputs.at(0);
    NodeFactory body = outer.body();
    output.step = body.op("Neg", {body.value(output.step)}).name;
    append_to_body(scan, body);
    const Value negated = outer.promise("negated", outer.scope().fact(output.whole));
    outer.bind(outer.op("Neg", {negated}), std::exchange(output.whole, negated.name));
  };
  CHECK(count(simplified(negate_twice, kStep + "h2 = Tanh (s)"), "Neg") == 3);
}

}  // namespace
}  // namespace scanify::THIS_TEST_FILE
