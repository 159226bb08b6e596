#include <google/protobuf/unknown_field_set.h>

#include <algorithm>

#include "tests/support/support.hpp"

namespace scanify::THIS_TEST_FILE {
namespace {

TEST_CASE("nodes inside If and Loop and Scan read the graphs around them") {
  const ModelProto model = model_of(R"(g (float[S,T,N,3] Xs, bool flag) => (float[2,S,1,N,4] Y) {
    Y = Loop (two, go) <body = loop (int64 i, bool c) => (bool c2, float[S,1,N,4] all) {
      c2 = Identity (c)
      all = Scan (Xs) <num_scan_inputs = 1, body = scan (float[T,N,3] X) => (float[1,N,4] h) {
        h = If (flag) <then_branch = yes () => (float[1,N,4] a) { _, a = GRU <hidden_size = 4> (X, W, R, B) },
                       else_branch = no () => (float[1,N,4] b) { _, b = GRU <hidden_size = 4, direction = "reverse"> (X, W, R) }>
      }>
    }> })",
                                    weights("GRU", 3, 4, {{"two", int64(2)}, {"go", scalar(Type::boolean, 1)}}));
  for (const double flag : {0, 1}) {
    const Converted result = agreeing(model, {{"Xs", normal({2, 5, 3, 3})}, {"flag", scalar(Type::boolean, flag)}});
    CHECK(count(result.model, "GRU") == 0);
    CHECK(result.report.nodes[0].location == "Y/body/all/body/h/then_branch");
  }
}

TEST_CASE("only the functions that hold a recurrent node are inlined") {
  const ModelProto model = model_of(R"(g (float[T,N,3] X) => (float[T,1,N,4] Y) {
      a = local.outer <way = "reverse"> (X, W, R)
      b = local.outer <way = "forward"> (X, W, R)
      Y = local.plus (a, b) }
    <domain: "local", opset_import: ["" : 17, "local" : 1]>
    outer <way> (x, w, r) => (y) { y = local.inner <which: string = @way> (x, w, r) }
    <domain: "local", opset_import: ["" : 17]>
    inner <which> (x, w, r) => (y) { y = GRU <hidden_size = 4, direction: string = @which> (x, w, r) }
    <domain: "local", opset_import: ["" : 17]>
    plus (p, q) => (s) { s = Add (p, q) })",
                                    weights("GRU", 3, 4));
  const Converted result = agreeing(model, {{"X", normal({5, 2, 3})}});
  CHECK(count(result.model, "GRU") == 0);
  CHECK(result.report.nodes.size() == 2);
  REQUIRE(result.model.functions_size() == 1);
  CHECK(result.model.functions(0).SerializeAsString() == model.functions(2).SerializeAsString());
  CHECK(unchecked(model, {.keep = {"GRU"}}).model.functions_size() == 3);
}

TEST_CASE("a function that calls itself is refused") {
  CHECK_SAYS(refusal(model_of(R"(g (float[T,N,3] X) => (float[T,1,N,4] Y) { Y = local.f (X) }
    <domain: "local", opset_import: ["" : 17, "local" : 1]> f (x) => (y) { a = RNN (x, x, x) y = local.f (a) })")),
             "call themselves");
}

TEST_CASE("an initializer that is also an input can still be overridden") {
  ModelProto model =
      model_of("g (float[T,N,3] X, float[1,12,4] R) => (float[T,1,N,4] Y) { Y = GRU <hidden_size = 4> (X, W, R, B) }",
               weights("GRU", 3, 4));
  const Tensor x = normal({5, 2, 3});
  CHECK_SAYS(agreeing(model, {{"X", x}, {"R", normal({1, 12, 4})}}).warnings(), "--freeze-initializers");
  CHECK(agreeing(model, {{"X", x}}).model.graph().input_size() == 2);
  CHECK(agreeing(model, {{"X", x}}, {.freeze_initializers = true}).model.graph().input_size() == 1);
  model.set_ir_version(3);
  CHECK(checked(model).model.graph().input_size() == 1);
}

TEST_CASE("what the rewrite has no need to touch comes out as it went in") {
  ModelProto model = model_of(R"(g (float[T,N,3] X) => (float[T,1,N,4] Z) {
    unread = Neg (X)
    Y = GRU <hidden_size = 4> (X, W, R, B)
    Z = vendor.Polish <amount = 3> (Y) })",
                              weights("GRU", 3, 4, {{"spare", normal({600})}}), 8);
  GraphProto& graph = *model.mutable_graph();
  model.set_doc_string("of the model");
  model.add_metadata_props()->set_key("author");
  graph.set_doc_string("of the graph");
  graph.mutable_node(2)->set_doc_string("of a node");
  auto& sparse = *graph.add_sparse_initializer();
  (*sparse.mutable_values() = to_proto(normal({1}))).set_name("sparse");
  *sparse.mutable_indices() = to_proto(int_list({2}));
  sparse.add_dims(5);
  model.mutable_unknown_fields()->AddVarint(900, 1);
  graph.mutable_node(2)->mutable_unknown_fields()->AddVarint(901, 2);
  graph.mutable_initializer(3)->mutable_unknown_fields()->AddVarint(902, 3);

  const ModelProto result = unchecked(model).model;
  const std::string bytes = result.SerializeAsString();
  const std::vector<const google::protobuf::Message*> parts{
      &graph.node(0),  &graph.node(2),   &graph.initializer(3), &sparse,
      &graph.input(0), &graph.output(0), &model.opset_import(1)};
  for (const auto* part : parts) CHECK(bytes.find(part->SerializeAsString()) != std::string::npos);
  CHECK(result.doc_string() == model.doc_string());
  CHECK(result.graph().doc_string() == graph.doc_string());
  CHECK(result.metadata_props_size() == 1);
  CHECK(result.unknown_fields().field_count() == 1);
}

TEST_CASE("flaws that runtimes forgive are forgiven") {
  ModelProto model = model_of(R"(g (float[T,N,3] X) => (float[T,1,N,4] Y) {
    Y = GRU <hidden_size = 4> (negated, W, R, B)
    negated = Neg (X) })",
                              weights("GRU", 3, 4));
  const NamedTensors feeds{{"X", normal({5, 2, 3})}};
  const NamedTensors expected = run(model, feeds);
  GraphProto& graph = *model.mutable_graph();
  graph.mutable_input(0)->mutable_type()->mutable_tensor_type()->mutable_shape()->mutable_dim(1)->set_dim_value(-1);
  graph.mutable_output(0)->mutable_type()->mutable_tensor_type()->clear_shape();
  for (int copy = 0; copy < 2; ++copy) model.add_metadata_props()->set_key("twice");
  const Converted result = unchecked(model);
  CHECK_SAYS(result.warnings(), "as the input did");
  check_close(run(result.model, feeds), expected);
}

TEST_CASE("a stale value_info does not fix the length") {
  ModelProto model =
      model_of("g (float[T,N,3] X) => (float[T,1,N,4] Y) { x = Neg (X) Y = GRU <hidden_size = 4> (x, W, R, B) }",
               weights("GRU", 3, 4));
  const std::string clean = first(unchecked(model).model, "Scan").SerializeAsString();
  *model.mutable_graph()->add_value_info() = model_of("g (float[9,1,3] x) => () {}").graph().input(0);
  CHECK((first(unchecked(model).model, "Scan").SerializeAsString() == clean));
}

TEST_CASE("a model newer than the ONNX library converts with a warning") {
  const Converted result = unchecked(plain_layer("GRU", "", 99));
  CHECK(count(result.model, "Scan") == 1);
  CHECK_SAYS(result.warnings(), "could not be checked");
}

TEST_CASE("new names keep clear of those in use") {
  ModelProto model = plain_layer("LSTM");
  const ModelProto once = checked(model).model;
  for_each_node(once.graph().node(), [&](const NodeProto& node) {
    if (node.output(0) != "Y") add_initializers(model, {{node.output(0), normal({1})}});
  });
  agreeing(model, {{"X", normal({5, 2, 3})}});
}

TEST_CASE("a graph that cannot run is refused with the cause") {
  CHECK_SAYS(refusal(model_of("g (float[2] X) => (float[2] b) { a = Add (X, b) b = Neg (a) }")), "cycle");
  CHECK_SAYS(refusal(model_of("g (float[2] X) => (float[2] a) { a = Abs (X) a = Neg (X) }")), "defined twice");
  CHECK_SAYS(refusal(plain_layer("GRU", "", 6)), "opset 6");
  CHECK_SAYS(refusal(plain_layer("GRU"), {.opset = 6}), "below 7");
  CHECK_SAYS(refusal(plain_layer("GRU"), {.keep = {"gru"}}), "the model has 'Y'");
}

TEST_CASE("nesting works up to its limit and is refused past it") {
  const auto nested = [](int depth) {
    std::string nodes = "y0 = RNN <hidden_size = 4> (X, W, R)";
    for (int at = 0; at < depth; ++at) {
      nodes = fmt::format(
          "y{} = If (flag) <then_branch = t () => (float[T,1,N,4] y{}) {{{}}}, else_branch = e () => (float[T,1,N,4] "
          "z{}) {{ z{} = Neg (other) }}>",
          at + 1, at, nodes, at, at);
    }
    return model_of(
        fmt::format("g (float[T,N,3] X, bool flag, float[T,1,N,4] other) => (float[T,1,N,4] y{}) {{{}}}", depth, nodes),
        weights("RNN", 3, 4));
  };
  CHECK(count(unchecked(nested(kMaxNesting)).model, "Scan") == 1);
  CHECK_SAYS(refusal(nested(kMaxNesting + 1)), "nested more than 30");
}

TEST_CASE("past the folding limit the computation stays in the graph") {
  std::string nodes;
  for (int at = 0; at < 30; ++at) nodes += fmt::format("w{} = Concat <axis = 2> (w{}, w{}) ", at + 1, at, at);
  const ModelProto model = model_of(
      "g (float[T,N,3] X) => (float[T,1,N,4] Y) {" + nodes +
          "V = Slice (w30, zero, three, two) Y = RNN <hidden_size = 4> (X, V, R) }",
      weights("RNN", 3, 4,
              {{"w0", normal({1, 4, 3})}, {"zero", int_list({0})}, {"two", int_list({2})}, {"three", int_list({3})}}));
  const Converted result = unchecked(model);
  CHECK(result.report.nodes[0].constant_weights == false);
  CHECK(count(result.model, "Concat") >= 30);
}

TEST_CASE("dims and shapes are fixed in the result") {
  const ModelProto model = plain_layer("GRU");
  const Converted result = agreeing(model, {{"X", normal({5, 2, 3})}}, {.shapes = {{"X", {5, 2, 3}}}});
  CHECK(result.model.graph().output(0).type().tensor_type().shape().dim(2).dim_value() == 2);
  CHECK_SAYS(refusal(model, {.dims = {{"time", 5}}}), "it has 'N', 'T'");
  CHECK_SAYS(refusal(model, {.shapes = {{"X", {5, 2}}}}), "cannot be [5, 2]");
  CHECK_SAYS(refusal(model, {.shapes = {{"X", {5, 2, 4}}}}), "its weights fit only the size that was traced");
  CHECK_SAYS(refusal(model, {.dims = {{"T", 4}}, .shapes = {{"X", {5, 2, 3}}}}), "both 4 and 5");
}

TEST_CASE("a layer that nobody reads is reported as removed") {
  const ModelProto model = model_of(R"(g (float[3,N,3] X) => (float[3,1,N,4] Y) {
    Y = GRU <hidden_size = 4> (X, W, R, B) idle = GRU <hidden_size = 4> (X, W, R) })",
                                    weights("GRU", 3, 4));
  for (const Form form : {Form::scan, Form::unroll}) {
    const Converted result = checked(model, {.to = form});
    CHECK(count(result.model, "Scan") == (form == Form::scan ? 1 : 0));
    CHECK(result.report.nodes.at(0).outcome != Outcome::removed);
    CHECK(result.report.nodes.at(1).outcome == Outcome::removed);
  }
  CHECK(inspect(bytes_of(model)).nodes.at(1).outcome == Outcome::removed);
}

/// The branch with the RNN is never taken.
ModelProto with_a_layer_in_each_branch() {
  NamedTensors constants = weights("GRU", 3, 4, {{"W1", normal({1, 4, 3})}, {"R1", normal({1, 4, 4})}});
  constants.emplace("always", scalar(Type::boolean, 1));
  return model_of(R"(g (float[3,N,3] X) => (float[3,1,N,4] Y) {
    Y = If <then_branch = a () => (float[3,1,N,4] gru) { gru = GRU <hidden_size = 4> (X, W, R, B) },
            else_branch = b () => (float[3,1,N,4] rnn) { rnn = RNN <hidden_size = 4> (X, W1, R1) }> (always) })",
                  constants);
}

TEST_CASE("a layer in a branch that is never taken is reported as removed") {
  const Converted result = agreeing(with_a_layer_in_each_branch(), {{"X", normal({3, 2, 3})}});
  REQUIRE(result.report.nodes.size() == 2);
  for (const NodeReport& node : result.report.nodes) {
    CHECK(node.outcome == (node.op == "RNN" ? Outcome::removed : Outcome::scan));
  }
}

TEST_CASE("the result has no field that ONNX does not know") {
  for (const Options& options : {Options(), Options{.to = Form::unroll}, Options{.to = Form::loop},
                                 Options{.to = Form::native}, Options{.keep = {"GRU"}}}) {
    ModelProto result = checked(with_a_layer_in_each_branch(), options).model;
    const size_t size = result.ByteSizeLong();
    result.DiscardUnknownFields();
    CHECK(result.ByteSizeLong() == size);
  }
}

}  // namespace
}  // namespace scanify::THIS_TEST_FILE
