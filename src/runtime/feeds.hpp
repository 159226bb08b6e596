#pragma once

#include <array>
#include <functional>

#include "src/runtime/model_profile.hpp"
#include "src/runtime/samples.hpp"

namespace scanify {

/// The sizes that dynamic dimensions take in one run.
struct Trial {
  int64_t time = 0;
  int64_t batch = 0;
  bool is_positive = false;  // For models that take a logarithm or a root of their input.
  int64_t draw = 0;          // Another gives other values of the same sizes, for given inputs too.
  int64_t sample = 0;
};

/// Tried in order. The later ones serve models that take one row, or need a long input.
inline constexpr std::array<Trial, 9> kTrials = {
    {{7, 3}, {16, 1, true}, {2, 5}, {5, 1}, {11, 1, true}, {64, 2}, {200, 1, true}, {256, 1}, {512, 1, true}}};

/// Whole numbers in a floating type may be classes, indices or flags.
bool all_whole(const std::vector<double>& values);

/// The tensors that a model is run on: those that the user gave, and made-up ones for the rest.
class Feeder {
 public:
  /// Fails, naming the file, on a given input that fits neither model. The inputs in `fillings` are not made up, and
  /// have that number in all their elements.
  Feeder(ModelProfile expected, const ModelProfile& actual, const CompareOptions& options,
         const std::map<std::string, double>& fillings = {});

  /// The same trial gives the same tensors. Fails on an input that cannot be made up.
  NamedTensors feeds(Trial trial) const;
  /// Multiplies the measurements that are made up from now on.
  void amplify(double gain) { gain_ = gain; }
  /// From now on, these axes of these inputs have the size that `length` makes of a trial's time.
  void choose_length(const std::map<std::string, int64_t>& axes, std::function<int64_t(int64_t)> length);
  /// It is null if the user gave none.
  Samples* samples() const { return samples_.get(); }
  bool is_given(const std::string& input) const;
  /// What --input gives, if it does.
  std::optional<Tensor> fixed_value(const std::string& input) const;
  std::vector<std::string> made_up_names() const;
  bool makes_nothing_up() const { return made_up_.empty(); }
  /// The flags that would replace what was made up.
  std::string advice() const;
  /// Names those flags for a case in which other sizes would not help.
  std::string advice_on_values() const;
  /// Makes `advice` offer these flags, in the place of a --shape for each dynamic input.
  void offer_for_sizes(const std::string& flags) { flags_for_sizes_ = flags; }

 private:
  /// The user's tensors, and the sizes that follow from them.
  struct Given {
    NamedTensors tensors;
    BySize<int64_t> sizes;
    std::map<AxisKind, int64_t> sizes_by_kind;
  };

  void fix_size(const Size& symbol, int64_t size);
  void add(const std::string& name, const Tensor& tensor, Given& given) const;
  int64_t size_of(const Size& dim, const Trial& trial, const Given& given) const;
  Shape shape_of(const Input& input, const Trial& trial, const Given& given) const;

  ModelProfile profile_;
  std::optional<std::string> flags_for_sizes_;
  Given given_;  // These serve all runs.
  std::unique_ptr<Samples> samples_;
  std::vector<Input> made_up_;
  std::vector<std::pair<Input, double>> filled_;
  double gain_ = 1;
  Sizes cut_sizes_;
  std::function<int64_t(int64_t)> cut_length_;
};

}  // namespace scanify
