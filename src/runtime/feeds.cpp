#include "src/runtime/feeds.hpp"

#include <algorithm>
#include <cmath>
#include <random>
#include <ranges>

#include "onnx_rewrite/tensor/arithmetic.hpp"
#include "src/advice/flags.hpp"
#include "src/runtime/saved_arrays.hpp"
#include "src/runtime/tensor_file.hpp"

namespace scanify {
namespace {

constexpr int64_t kMaxMadeUpElements = int64_t{1} << 27;

const Input* find_input(const ModelProfile& profile, const std::string& name) {
  const auto found = std::ranges::find(profile.inputs, name, &Input::name);
  return found != profile.inputs.end() ? &*found : nullptr;
}

std::vector<double> values_for(const Input& input, const Shape& shape, int64_t bound, bool is_positive, double gain,
                               std::mt19937& random) {
  std::vector<double> values(element_count(shape).value_or(0));
  const auto fill = [&](auto distribution) {
    std::ranges::generate(values, [&] { return static_cast<double>(distribution(random)); });
  };
  if (input.role == Role::lengths) {
    // Longest first, as packed sequences need, and the second one shorter.
    fill(std::uniform_int_distribution<int64_t>(1, std::max<int64_t>(bound - 1, 1)));
    std::ranges::sort(values, std::greater());
    if (!values.empty()) values[0] = static_cast<double>(bound);
  } else if (input.role == Role::indices) {
    const int64_t most = bits_of(input.fact.type) == 8 ? 128 : 32768;  // So that the input's type holds it.
    fill(std::uniform_int_distribution<int64_t>(0, std::clamp<int64_t>(bound, 1, most) - 1));
  } else if (input.role == Role::mask || !is_floating(input.fact.type)) {
    fill(std::bernoulli_distribution(0.75));
  } else if (input.role == Role::weights) {
    fill(std::normal_distribution(0.0, 0.5 / std::sqrt(shape.empty() ? 1 : std::max<int64_t>(shape.back(), 1))));
  } else if (is_positive) {
    fill(std::uniform_real_distribution(0.05 * gain, gain));
  } else {
    fill(std::normal_distribution(0.0, 0.5 * gain));
  }
  return values;
}

/// Other values of the kind that were given: the same in another order and, if they are measurements, half as large.
Tensor varied(const Tensor& given, std::mt19937& random) {
  std::vector<double> values = to_reals(given);
  std::ranges::shuffle(values, random);
  if (!all_whole(values)) {
    for (double& value : values) value /= 2;
  }
  return real_tensor(given.type(), values, given.shape());
}

}  // namespace

bool all_whole(const std::vector<double>& values) {
  return std::ranges::all_of(values, [](double value) { return value == std::floor(value); });
}

Feeder::Feeder(ModelProfile expected, const ModelProfile& actual, const CompareOptions& options,
               const std::map<std::string, double>& fillings)
    : profile_(std::move(expected)), given_{.sizes = profile_.sizes} {
  for (Input& input : profile_.inputs) {
    // The second model may be the first with its sizes fixed.
    const Input* other = find_input(actual, input.name);
    if (other == nullptr) continue;
    for (int64_t axis = 0; axis < input.fact.rank(); ++axis) {
      if (is_symbolic(input.fact.dim(axis)) && is_known(other->fact.dim(axis))) {
        fix_size(input.fact.dim(axis), other->fact.dim(axis).number());
      }
    }
    if (input.role == Role::data) input.role = other->role;
  }
  const InputChecker checker(profile_, actual, options.set);
  for (const auto& [name, file] : options.inputs) {
    add(name, checker.fitted(name, saved_value_of(name, file), file), given_);
  }
  const auto filled = std::views::keys(fillings);
  if (!options.samples.empty()) {
    samples_ = std::make_unique<Samples>(options, checker, NameSet(filled.begin(), filled.end()));
  }
  for (const Input& input : profile_.inputs) {
    if (input.has_default || is_given(input.name)) continue;
    if (fillings.contains(input.name)) {
      filled_.emplace_back(input, fillings.at(input.name));
    } else {
      made_up_.push_back(input);
    }
  }
}

void Feeder::fix_size(const Size& symbol, int64_t size) {
  given_.sizes[symbol] = size;
  // A state whose batch has no name, or another one, must still fit the input's.
  if (profile_.axis_kinds.at(symbol) == AxisKind::batch) given_.sizes_by_kind.emplace(AxisKind::batch, size);
}

bool Feeder::is_given(const std::string& input) const {
  return given_.tensors.contains(input) || (samples_ && samples_->holds(input));
}

std::optional<Tensor> Feeder::fixed_value(const std::string& input) const {
  const auto found = given_.tensors.find(input);
  return found != given_.tensors.end() ? std::optional(found->second) : std::nullopt;
}

std::vector<std::string> Feeder::made_up_names() const {
  std::vector<std::string> names;
  for (const Input& input : made_up_) names.push_back(input.name);
  return names;
}

void Feeder::add(const std::string& name, const Tensor& tensor, Given& given) const {
  given.tensors.emplace(name, tensor);
  const Input* input = find_input(profile_, name);
  for (int64_t axis = 0; input != nullptr && axis < tensor.rank(); ++axis) {
    const Size symbol = input->fact.dim(axis);
    if (!is_symbolic(symbol)) continue;
    const auto [size, is_new] = given.sizes.emplace(symbol, tensor.shape()[axis]);
    if (is_new) given.sizes_by_kind.emplace(profile_.axis_kinds.at(symbol), size->second);
  }
}

void Feeder::choose_length(const std::map<std::string, int64_t>& axes, std::function<int64_t(int64_t)> length) {
  for (const Input& input : profile_.inputs) {
    if (axes.contains(input.name)) cut_sizes_.push_back(input.fact.dim(axes.at(input.name)));
  }
  cut_length_ = std::move(length);
}

int64_t Feeder::size_of(const Size& dim, const Trial& trial, const Given& given) const {
  if (is_known(dim)) return dim.number();
  if (const auto size = given.sizes.find(dim); size != given.sizes.end()) return size->second;
  if (std::ranges::count(cut_sizes_, dim) > 0) {
    const auto is_decided = [&](const Size& size) { return is_known(size) || given.sizes.contains(size); };
    const auto decided = std::ranges::find_if(cut_sizes_, is_decided);
    return decided != cut_sizes_.end() ? size_of(*decided, trial, given) : cut_length_(trial.time);
  }
  const auto found = profile_.axis_kinds.find(dim);
  const AxisKind kind = found != profile_.axis_kinds.end() ? found->second : AxisKind::time;
  if (const auto size = given.sizes_by_kind.find(kind); size != given.sizes_by_kind.end()) return size->second;
  return kind == AxisKind::batch ? trial.batch : std::max(trial.time, profile_.least_time);
}

Shape Feeder::shape_of(const Input& input, const Trial& trial, const Given& given) const {
  if (!is_computable(input.fact.type) || !input.fact.shape) {
    fail("input {} has no shape, or is no tensor of numbers", quote(input.name));
  }
  Shape shape;
  for (const Size& dim : *input.fact.shape) shape.push_back(size_of(dim, trial, given));
  if (element_count(shape).value_or(kMaxMadeUpElements) >= kMaxMadeUpElements) {
    fail("input {} is too large to make up", quote(input.name));
  }
  return shape;
}

NamedTensors Feeder::feeds(Trial trial) const {
  std::mt19937 random((trial.sample * 1'000'003) + (trial.draw * 1'000'000) + (trial.time * 1000) + trial.batch);
  Given given = given_;
  if (samples_) {
    for (const auto& [name, tensor] : samples_->read(trial.sample)) add(name, tensor, given);
  }
  NamedTensors feeds = given.tensors;
  for (const Input& input : profile_.inputs) {
    const bool is_varied = input.role == Role::indices || (input.role == Role::data && is_floating(input.fact.type));
    if (trial.draw > 0 && is_varied && feeds.contains(input.name)) {
      feeds.at(input.name) = varied(feeds.at(input.name), random);
    }
  }
  for (const auto& [input, value] : filled_) {
    feeds.emplace(input.name, scalar(input.fact.type, value).broadcast(shape_of(input, {1, 1}, given)));
  }
  for (const Input& input : made_up_) {
    const Shape shape = shape_of(input, trial, given);
    const int64_t bound =
        input.role == Role::indices && input.bound == kUnknown ? 2 : size_of(input.bound, trial, given);
    feeds.emplace(input.name, real_tensor(input.fact.type,
                                          values_for(input, shape, bound, trial.is_positive, gain_, random), shape));
  }
  return feeds;
}

std::string Feeder::advice() const {
  std::vector<std::string> shapes;
  std::vector<std::string> values;
  for (const Input& input : made_up_) {
    if (!input.fact.fixed_shape()) shapes.push_back(shape_flag(input.name, input.fact));
    if (!is_floating(input.fact.type) && input.role == Role::data) {
      values.push_back(input.fact.has_one_element() ? flag_text("set", input.name + "=?")
                                                    : flag_text("input", input.name + "=FILE"));
    }
  }
  if (flags_for_sizes_) shapes.assign(flags_for_sizes_->empty() ? 0 : 1, *flags_for_sizes_);
  shapes.insert(shapes.end(), values.begin(), values.end());
  if (shapes.empty()) return "check the sizes, or " + advice_on_values();
  return fmt::format("give real values with --input, or what the model needs with {}", fmt::join(shapes, " "));
}

std::string Feeder::advice_on_values() const {
  std::string flags;
  for (const Input& input : made_up_) flags += " " + flag_text("input", input.name + "=FILE");
  return flags.empty() ? "check the given inputs" : "give real values with" + flags;
}

}  // namespace scanify
