// Rolling unrolled steps up. --rand-seed=N gives other cases.

#include "tests/support/steps.hpp"

#include <algorithm>

#include "onnx_rewrite/analysis/scope.hpp"
#include "tests/support/chunks.hpp"
#include "tests/support/layer_case.hpp"

namespace scanify::THIS_TEST_FILE {
namespace {

using Read = UnrolledSteps::Read;
using Join = UnrolledSteps::Join;

const Options kRoll{.roll = true};

NamedTensors input_for(int64_t length, int64_t batch = 1) { return {{"X", normal({batch, length, 3}, 1)}}; }

void for_each_spelling(UnrolledSteps steps, const std::function<void(const UnrolledSteps&)>& check) {
  for (const Read read : {Read::gather, Read::slice, Read::split}) {
    for (const Join join : {Join::stack, Join::growing, Join::scatters, Join::last_only}) {
      steps.read = read;
      steps.join = join;
      steps.is_backward = chance(0.3);
      INFO(fmt::format("read {}, join {}, backward {}", fmt::underlying(read), fmt::underlying(join),
                       steps.is_backward));
      check(steps);
    }
  }
}

TEST_CASE("steps become one layer however they are read and joined") {
  for_each_spelling(UnrolledSteps::lstm(), [](const UnrolledSteps& steps) {
    const Converted result = agreeing(steps.model(9, 2), input_for(9, 2), {.to = Form::native});
    CHECK(count(result.model, "LSTM") == 1);
    CHECK(size_of(result.model) < 12);
    CHECK(result.report.nodes[0].op == "Steps");
    CHECK(result.report.nodes[0].steps == 9);
    CHECK(result.report.nodes[0].direction == (steps.is_backward ? "reverse" : "forward"));
  });
}

TEST_CASE("rolled steps take another length and batch") {
  for_each_spelling({}, [](const UnrolledSteps& steps) {
    const ModelProto freed = checked(steps.model(11), {.shapes = {{"X", {"N", "T", 3}}}}).model;
    for (const int64_t length : {1, 17}) {
      const NamedTensors feeds = input_for(length, 3);
      check_close(run(freed, feeds), run(steps.model(length, 3), feeds));
    }
  });
}

TEST_CASE("a first step that differs stays, and the rest follow the length") {
  for (const Read read : {Read::gather, Read::slice, Read::split}) {
    const UnrolledSteps steps{.first_step = "h@ = MatMul (x@, W)", .read = read};
    const Converted freed = checked(steps.model(11), {.shapes = {{"X", {1, "T", 3}}}});
    CHECK_SAYS(freed.warnings(), "T must be at least 2");
    for (const int64_t length : {2, 17}) {
      const NamedTensors feeds = input_for(length);
      check_close(run(freed.model, feeds), run(steps.model(length), feeds));
    }
    CHECK_SAYS(refusal(steps.model(11), {.shapes = {{"X", {1, 1, 3}}}}), "the length must be at least 2");
    check_chunks(steps.model(11), steps.model(17), input_for(17), streaming("X=1"));
  }
}

TEST_CASE("a step may read the state from two steps before") {
  const UnrolledSteps steps{
      "a@ = MatMul (x@, W) b@ = Gemm (h<, R, a@) d@ = Mul (h^, P) s@ = Sub (b@, d@) h@ = Tanh (s@)"};
  CHECK(count(agreeing(steps.model(12), input_for(12), kRoll).model, "Tanh") == 1);
  // Simplifying folds the first steps' products with zeros away.
  CHECK(count(agreeing(checked(steps.model(12), {.simplify = true}).model, input_for(12), kRoll).model, "Tanh") == 1);
}

TEST_CASE("steps that do not depend on each other are computed at once") {
  const Converted result =
      agreeing(UnrolledSteps{"a@ = Gemm (x@, W, B) h@ = Softmax (a@)"}.model(8), input_for(8), kRoll);
  CHECK(count(result.model, "Softmax") == 1);
  CHECK(count(result.model, "Scan") == 0);
  CHECK(result.report.nodes[0].outcome == Outcome::removed);
}

TEST_CASE("steps that draw random numbers stay as they are") {
  const ModelProto model = UnrolledSteps{"r@ = RandomNormalLike (h<) h@ = Add (r@, h<)"}.model(8);
  CHECK(count(checked(model, kRoll).model, "RandomNormalLike") == 8);
}

TEST_CASE("steps are rolled only if a flag asks for it, and the summary says which") {
  const ModelProto model = UnrolledSteps().model(9);
  const Converted plain = checked(model);
  CHECK(size_of(plain.model) == size_of(model));
  CHECK_SAYS(plain.report.hints.at(0), "--roll");
  CHECK_SAYS(checked(model, {.quantize = Quantize::int8}).warnings(), "add --roll");
  CHECK(inspect(bytes_of(model)).nodes.at(0).steps == 9);

  const Converted kept = checked(model, {.keep = {"Steps"}, .roll = true});
  CHECK(size_of(kept.model) == size_of(model));
  CHECK(kept.report.nodes.at(0).outcome == Outcome::kept);
  CHECK_SAYS(checked(UnrolledSteps().model(3), kRoll).warnings(), "--roll found no unrolled steps");
}

TEST_CASE("a target rolls a small cell only if it becomes a layer") {
  const Options fastest{.target = "onnxruntime"};
  CHECK(count(agreeing(UnrolledSteps::lstm().model(9), input_for(9), fastest).model, "LSTM") == 1);
  const UnrolledSteps no_layer{"a@ = MatMul (x@, W) s@ = Gemm (h<, R, a@) h@ = Sin (s@)"};
  const Converted result = agreeing(no_layer.model(9), input_for(9), fastest);
  CHECK(count(result.model, "Sin") == 9);
  CHECK_SAYS(result.report.nodes.at(0).reason, "--roll rolls them");
  CHECK(count(checked(no_layer.model(9), {.target = "onnxruntime", .roll = true}).model, "Sin") == 1);
}

TEST_CASE("a length that is made dynamic is not unrolled for the traced number of steps") {
  const ModelProto model = UnrolledSteps().model(9);
  CHECK_SAYS(refusal(model, streaming("X=1", {.to = Form::unroll})), "unrolling needs its length");
  CHECK_SAYS(refusal(model, {.to = Form::unroll, .shapes = {{"X", {1, "T", 3}}}}), "unrolling needs its length");
}

TEST_CASE("steps that are too few to roll are not freed") {
  for (const int64_t length : {2, 3}) {
    for_each_spelling({}, [&](const UnrolledSteps& steps) {
      CHECK_SAYS(refusal(steps.model(length), {.shapes = {{"X", {1, "T", 3}}}}), "pick its steps one by one");
    });
  }
}

TEST_CASE("steps that are picked from a dynamic axis get a warning with the way out") {
  ModelProto model = UnrolledSteps().model(9);
  mutable_shape(*model.mutable_graph()->mutable_input(0)).mutable_dim(1)->set_dim_param("T");
  CHECK_SAYS(checked(model, kRoll).warnings(), "picks 9 steps of 'X' one by one");
  CHECK_SAYS(checked(model, {.shapes = {{"X", {1, "T", 3}}}}).warnings(), "picks 9 steps of 'X' one by one");
  CHECK_SAYS(refusal(model, streaming()), "picks 9 steps of 'X' one by one");
  CHECK(count(agreeing(model, input_for(9), {.dims = {{"T", 9}}, .roll = true}).model, "Scan") == 1);
}

TEST_CASE("a limit on the length that the traced one did not reach still holds") {
  const auto limited_at = [](int64_t length) {
    ModelProto model = UnrolledSteps().model(std::min<int64_t>(length, 20));
    GraphProto& graph = *model.mutable_graph();
    *graph.mutable_input(0) = declare("all", {Type::float32, Sizes{1, length, 3}});
    *graph.add_node() = make_node("Slice", {"all", "start", "limit", "at1"}, "X");
    std::rotate(graph.mutable_node()->begin(), graph.mutable_node()->end() - 1, graph.mutable_node()->end());
    add_initializers(model, {{"start", int_list({0})}, {"limit", int_list({20})}});
    return model;
  };
  const NamedTensors feeds{{"all", normal({1, 26, 3})}};
  check_close(run(checked(limited_at(11), {.shapes = {{"all", {1, "T", 3}}}}).model, feeds),
              run(limited_at(26), feeds));
}

TEST_CASE("steps behind a stride follow the length") {
  const auto strided = [](int64_t length) {
    ModelProto model = UnrolledSteps::lstm().model(length / 2);
    GraphProto& graph = *model.mutable_graph();
    *graph.mutable_input(0) = declare("all", {Type::float32, Sizes{1, length, 3}});
    *graph.add_node() = make_node("Slice", {"all", "start", "end", "at1", "stride"}, "X");
    std::rotate(graph.mutable_node()->begin(), graph.mutable_node()->end() - 1, graph.mutable_node()->end());
    add_initializers(model, {{"start", int_list({0})}, {"end", int_list({INT32_MAX})}, {"stride", int_list({2})}});
    return model;
  };
  const NamedTensors feeds{{"all", normal({1, 14, 3})}};
  for (const int64_t traced : {16, 22}) {  // The gates have 16 columns too.
    check_close(run(checked(strided(traced), {.shapes = {{"all", {1, "T", 3}}}}).model, feeds),
                run(strided(14), feeds));
  }
}

TEST_CASE("steps that skip places backward are rolled but not freed") {
  for (const int length : {16, 17}) {
    std::string nodes = fmt::format("h{} = Gather <axis = 2> (X, {{=-1}})", length - 1);
    int place = length - 3;
    for (; place >= 0; place -= 2) {
      nodes += fmt::format(" x{0} = Gather <axis = 2> (X, {{={0}}}) s{0} = Add (h{1}, x{0}) h{0} = Sin (s{0})", place,
                           place + 2);
    }
    const ModelProto model = along_time(fmt::format("{} Y = Neg (h{})", nodes, place + 2), std::to_string(length));
    CHECK(count(agreeing(model, {{"X", normal({2, 4, length})}}, kRoll).model, "Sin") < 3);
    CHECK_SAYS(refusal(model, {.shapes = {{"X", {2, 4, "T"}}}}), "do not show how they would go on");
  }
}

LayerCase with_steps(LayerCase layer, int64_t steps) {
  layer.steps = steps;
  layer.has_fixed_shape = true;
  const Shape shape =
      layer.batch_first ? Shape{layer.batch, steps, layer.input} : Shape{steps, layer.batch, layer.input};
  layer.operands.insert_or_assign("X", normal(shape, 0.4, layer.type));
  return layer;
}

/// Rounding could tip a ThresholdedRelu over.
LayerCase steady_layer() {
  const LayerCase layer = random_layer();
  const bool has_a_jump = std::ranges::count(layer.activations, "ThresholdedRelu", &NamedActivation::name) > 0;
  return layer.type == Type::float32 && !has_a_jump ? layer : steady_layer();
}

ModelProto unrolled(const LayerCase& layer) { return checked(layer.model(), {.to = Form::unroll}).model; }

TEST_CASE("any layer that is unrolled rolls back to a size that does not grow with its length") {
  for (int round = 0; round < cases(60); ++round) {
    const LayerCase layer = steady_layer();
    INFO(layer.description());
    Ints sizes;
    for (const int64_t steps : {7, 12}) {
      const LayerCase longer = with_steps(layer, steps);
      sizes.push_back(size_of(agreeing(unrolled(longer), longer.feeds(), kRoll, 1e-4).model));
    }
    // The mask of constant lengths is folded into some steps and not into others.
    if (!layer.operands.contains("lengths")) CHECK(sizes[1] <= sizes[0]);
  }
}

bool changes_a_weight(NodeProto& node, ModelProto& model) {
  const int operand = static_cast<int>(between(0, node.input_size() - 1));
  const auto stored = std::ranges::find(model.graph().initializer(), node.input(operand), &TensorProto::name);
  if (stored == model.graph().initializer().end() || type_of(*stored) != Type::float32) return false;
  std::vector<double> values = to_reals(from_proto(*stored));
  values.at(between(0, std::ssize(values) - 1)) += 0.25;
  add_initializers(model, {{"changed", real_tensor(Type::float32, values, shape_of(*stored))}});
  node.set_input(operand, "changed");
  return true;
}

bool changes_the_operator(NodeProto& node, ModelProto& /*model*/) {
  static const std::map<std::string, std::string> others{
      {"Add", "Sub"}, {"Mul", "Add"}, {"Sigmoid", "Tanh"}, {"Sub", "Mul"}, {"Tanh", "Softsign"}};
  if (!others.contains(node.op_type())) return false;
  node.set_op_type(others.at(node.op_type()));
  return true;
}

bool reads_another_value(NodeProto& node, ModelProto& model) {
  Model copy = parse_model(model.SerializeAsString());
  Editor editor(copy);
  Scope scope(editor);
  const int operand = static_cast<int>(between(0, node.input_size() - 1));
  const Fact fact = scope.fact(node.input(operand));
  std::vector<std::string> others;
  for (const NodeProto& earlier : model.graph().node()) {
    if (&earlier == &node) break;
    const Fact other = scope.fact(earlier.output(0));
    const bool fits = other.type == Type::float32 && fact.type == other.type && fact.shape == other.shape;
    if (fits && earlier.output(0) != node.input(operand)) others.push_back(earlier.output(0));
  }
  if (!others.empty()) node.set_input(operand, one_of(others));
  return !others.empty();
}

bool becomes_an_output(NodeProto& node, ModelProto& model) {
  const bool is_one = std::ranges::count(model.graph().output(), node.output(0), &ValueInfoProto::name) > 0;
  if (is_one || !is_any_op(node, {"Add", "Mul", "Tanh"})) return false;
  Model copy = parse_model(model.SerializeAsString());
  Editor editor(copy);
  *model.mutable_graph()->add_output() = declare(node.output(0), Scope(editor).fact(node.output(0)));
  return true;
}

TEST_CASE("with one thing changed in one step the result stays right") {
  using Change = bool (*)(NodeProto&, ModelProto&);
  for (int round = 0; round < cases(150); ++round) {
    const LayerCase layer = with_steps(steady_layer(), between(5, 11));
    ModelProto model = unrolled(layer);
    if (count(model, "Add") + count(model, "Mul") == 0) continue;  // All lengths are 0, so no step is left.
    NodeProto* node = nullptr;
    for (bool has_changed = false; !has_changed;) {
      node = model.mutable_graph()->mutable_node(static_cast<int>(between(0, model.graph().node_size() - 1)));
      const auto change =
          one_of<Change>({changes_a_weight, changes_the_operator, reads_another_value, becomes_an_output});
      has_changed = node->input_size() > 0 && change(*node, model);
    }
    INFO(fmt::format("round {}: {}\nchanged: {}", round, layer.description(), one_line(node->DebugString())));
    agreeing(model, layer.feeds(), chance(0.5) ? kRoll : Options{.to = Form::native}, 1e-4);
  }
}

}  // namespace
}  // namespace scanify::THIS_TEST_FILE
