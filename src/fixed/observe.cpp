#include "src/fixed/observe.hpp"

#include <bit>
#include <ranges>

#include "onnx_rewrite/tensor/arithmetic.hpp"
#include "src/fixed/operands.hpp"
#include "src/runtime/probe.hpp"

namespace scanify::fixed {
namespace {

/// A division by zero gives more than this, once its divisor has a floor.
constexpr float kNearInfinity = 1e18F;
constexpr int64_t kFewestCallsToSeeGrowth = 16;
// These bound the work for one product. One that is past the first two gets the nearest rounding.
constexpr int64_t kWidestRows = 1 << 14;
constexpr int64_t kLargestPatchKernel = 1 << 24;
// Each call gives at most so many rows, and fewer once a product has enough.
constexpr int64_t kMostRowsOfACall = 256;
constexpr int64_t kEnoughRows = 8192;
constexpr int64_t kRowsOfALaterCall = 4;

using Observer = std::function<void(const Tensor& values, int64_t call)>;
using ObserversByProbe = std::unordered_map<std::string, std::vector<Observer>>;

/// What a convolution multiplies at each place, as channels. A kernel that picks one tap for each channel gives that.
Value patches_of(const NodeProto& node, const Product& product, NodeFactory& f) {
  Shape shape = product.weights.shape();
  const int64_t taps = product.weights.size() / shape[0] / shape[1];
  const int64_t channels = product.groups() * product.inputs() / taps;
  if (channels * taps * taps > kLargestPatchKernel) return {};
  std::vector<float> picks(channels * taps * taps);
  for (int64_t row = 0; row < channels * taps; ++row) picks[(row * taps) + (row % taps)] = 1;
  shape[0] = is_op(node, "Conv") ? channels * taps : channels;
  shape[1] = is_op(node, "Conv") ? 1 : taps;

  NodeProto depthwise = node;
  set_attribute(depthwise, int_attr("group", channels));
  return f.op(node.op_type(), {f.value(node.input(0)), f.constant(float_tensor(picks, shape), "picks")},
              {depthwise.attribute().begin(), depthwise.attribute().end()});
}

/// `values` have the inputs of all groups along their last axis or, for a convolution, along their second.
void add_rows(const Tensor& values, bool is_a_convolution, int64_t width, std::vector<SeenRows>& by_group) {
  if (values.size() == 0 || !all_finite(values)) return;
  const int64_t groups = std::ssize(by_group);
  const int64_t count = values.size() / groups / width;
  const int64_t places = is_a_convolution ? count / values.shape()[0] : 1;
  const int64_t most = by_group[0].count() < kEnoughRows ? kMostRowsOfACall : kRowsOfALaterCall;
  const int64_t stride = (count + most - 1) / most;
  const Tensor rows = values.reshaped({count / places, groups, width, places})
                          .transposed({1, 0, 3, 2})
                          .reshaped({groups, count, width})
                          .slice(1, 0, (count + stride - 1) / stride, stride);
  for (int64_t group = 0; group < groups; ++group) by_group[group].add(rows.slice(0, group, 1));
}

/// Adds a probe to a model for each value that is to be observed.
class Prober {
 public:
  Prober(Graph& graph, Observations& observations) : f_(graph, "probe"), observations_(observations) {}

  void watch_values(const std::string& name, bool only_at_the_start) {
    if (!is_activation(name, f_.scope())) return;
    SeenValues& seen = observations_.values[name];
    const Value value = f_.value(name);
    watch(f_.fact(value).type == Type::float32 ? value : f_.cast(value, Type::float32),
          [&seen, only_at_the_start](const Tensor& values, int64_t call) {
            if (call == 0 || !only_at_the_start) seen.add(values, call);
          });
  }

  void watch_rows(const NodeProto& node, const Product& product) {
    const bool is_a_convolution = is_any_op(node, {"Conv", "ConvTranspose"});
    const bool has_plain_rows = product.weights.rank() == 2 && int_attribute(node, "transA", 0) == 0;
    if (product.inputs() > kWidestRows || !(is_a_convolution || has_plain_rows)) return;
    const Value rows = is_a_convolution ? patches_of(node, product, f_) : f_.value(node.input(0));
    if (!rows) return;
    const int64_t width = product.inputs();
    std::vector<SeenRows>& by_group =
        observations_.rows.try_emplace(product.key, product.groups(), SeenRows(width)).first->second;
    watch(rows, [&by_group, is_a_convolution, width](const Tensor& values, int64_t /*call*/) {
      add_rows(values, is_a_convolution, width, by_group);
    });
  }

  Patch take_patch() { return f_.take_patch(); }

  ObserversByProbe observers;

 private:
  void watch(const Value& value, Observer observer) {
    std::string& probe = probes_[value.name];
    if (probe.empty()) f_.add(probe_of(value.name, probe = f_.editor().names().fresh("probe")));
    observers[probe].push_back(std::move(observer));
  }

  Renames probes_;  // The key is the name of the value.
  NodeFactory f_;
  Observations& observations_;
};

ObserversByProbe add_probes(Model& model, const Carried& states, Observations& observations) {
  Editor editor(model);
  Graph graph(editor);
  Prober prober(graph, observations);
  const NameSet state_inputs = inputs_among(states);
  for (const ValueInfoProto& input : editor.graph().input()) {
    prober.watch_values(input.name(), state_inputs.contains(input.name()));
  }
  for (const NodeProto& node : editor.graph().node()) {
    if (const std::optional<Product> product = read_product(node, graph)) prober.watch_rows(node, *product);
    if (is_a_table(node) || !moved_operands(node, graph).empty()) continue;
    for (const std::string& output : node.output()) prober.watch_values(output, false);
  }
  graph.add(prober.take_patch());
  graph.commit();
  editor.constants().place(model);
  import_probes(model.proto);
  return std::move(prober.observers);
}

}  // namespace

void SeenValues::add(const Tensor& values, int64_t call) {
  Range range;
  for (const float value : to_floats(values)) {
    if (std::abs(value) < kNearInfinity) range.include(value);
    if (std::abs(value) < kLargestUnmasked) unmasked_.include(value);
  }
  range_.include(range);
  ++calls_;

  if (call == 0) largest_ = 0;
  if (range.magnitude() > largest_) ++new_largests_;
  largest_ = std::max(largest_, range.magnitude());
  const int64_t calls = call + 1;
  if (!std::has_single_bit(static_cast<uint64_t>(calls))) return;
  // A signal that only gets louder somewhere has a new largest value in far fewer calls.
  if (calls >= kFewestCallsToSeeGrowth) keeps_growing_ = 4 * new_largests_ > calls && largest_ > 1.5 * largest_before_;
  largest_before_ = largest_;
  new_largests_ = 0;
}

Observations observe(Model model, const SampleCalls& calls) {
  Observations observations;
  const ObserversByProbe observers = add_probes(model, calls.states, observations);
  CalledModel probed(model, calls);
  calls.for_each("calibrating", [&](const SampleCall& call) {
    for (const auto& [probe, list] : probed.run(call)) {
      const auto found = observers.find(probe);
      if (found == observers.end()) continue;
      for (const Observer& observer : found->second) observer(list.at(0), call.number);
    }
  });
  for (SeenRows& rows : std::views::join(std::views::values(observations.rows))) rows.finish();
  return observations;
}

}  // namespace scanify::fixed
