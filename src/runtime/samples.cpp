#include "src/runtime/samples.hpp"

#include <algorithm>
#include <ranges>

#include "src/progress.hpp"
#include "src/runtime/sample_sets.hpp"

namespace scanify {
namespace {

namespace fs = std::filesystem;

/// How much of one input's samples is read at once.
constexpr int64_t kWindowBytes = 4 << 20;
constexpr const char* kAllFixed = "--input or --set holds fixed all that the samples give; leave out one or the other";

/// The folders of ONNX's test data in this one, which may also be one itself.
std::vector<std::string> sets_in(const fs::path& folder) {
  std::vector<std::string> sets;
  for (auto& [number, set] : sample_sets(folder)) sets.push_back(std::move(set));
  if (sets.empty() && !input_files(folder).empty()) sets.push_back(folder.string());
  return sets;
}

std::vector<std::string> names_in(const NamedTensors& tensors) {
  const auto names = std::views::keys(tensors);
  return {names.begin(), names.end()};
}

}  // namespace

Samples::Samples(const CompareOptions& options, InputChecker checker, NameSet needs_none)
    : checker_(std::move(checker)), needs_none_(std::move(needs_none)) {
  for (const auto& [name, file] : options.inputs) fixed_.insert(name);
  for (const auto& [name, value] : options.set) fixed_.insert(name);
  needs_none_.insert(fixed_.begin(), fixed_.end());
  for (const SampleSource& source : options.samples) add(source);
  if (sets_.empty() && series_.empty()) fail(kAllFixed);
  require_equal_counts();

  // All are read once, so that a fault in the last one shows before any long work.
  const std::vector<std::string> names = names_in(read(0));
  if (names.empty()) fail(kAllFixed);
  inputs_ = {names.begin(), names.end()};
  for (int64_t number = 1; number < count_; ++number) {
    show_progress(options.progress, "reading samples", number, count_);
    if (const std::vector<std::string> own = names_in(read(number)); own != names) {
      fail("all samples must give the same inputs, but {} gives {} and the first {}", quote(sets_.at(number)),
           quote_some(own), quote_some(names));
    }
  }
}

void Samples::add(const SampleSource& source) {
  if (fixed_.contains(source.input)) {
    fail("{} has both --samples and --input or --set; leave out one", quote(source.input));
  }
  if (source.input.empty() && fs::is_directory(source.path)) {
    const std::vector<std::string> sets = sets_in(source.path);
    sets_.insert(sets_.end(), sets.begin(), sets.end());
    if (!sets.empty()) return;
  }
  const ArraysByInput found =
      source.input.empty() ? arrays_by_input(source.path, checker_.names(), checker_.sole_input_besides(needs_none_))
                           : arrays_by_input(source.path, {source.input}, source.input);
  if (found.empty()) {
    fail("{} holds no samples, such as .npy or .npz files, or {}/input_0.pb", quote(source.path.string()),
         sample_set_name(0));
  }
  for (const auto& [input, arrays] : found) {
    if (fixed_.contains(input)) continue;
    for (const SavedArray& array : arrays) add_array(input, array);
  }
}

void Samples::add_array(const std::string& input, const SavedArray& array) {
  const Tensor tensor = array.open().tensor;
  const bool is_one_sample = !array.is_alone && checker_.has_rank(input, tensor.rank());
  if (!is_one_sample) checker_.require_samples_of(input, tensor, array.path);
  if (tensor.size() == 0) fail("the samples in {} have no elements", quote(array.path.string()));
  Series& series = series_[input];
  series.stacks.emplace(series.count, Stack{array, is_one_sample});
  series.count += is_one_sample ? 1 : tensor.shape()[0];
}

void Samples::require_equal_counts() {
  count_ = std::ssize(sets_);
  std::string counted_in = sets_.empty() ? "" : fs::path(sets_[0]).parent_path().string();
  for (const auto& [input, series] : series_) {
    const Stack& stack = series.stacks.begin()->second;
    if (count_ > 0 && series.count != count_) {
      fail("each input needs the same number of samples, but {} gives {} and {} gives {}", quote(counted_in), count_,
           quote(stack.array.path.string()), series.count);
    }
    count_ = series.count;
    counted_in = stack.array.path.string();
  }
}

NamedTensors Samples::read_set(const fs::path& folder) const {
  const NumberedPaths files = input_files(folder);
  if (files.empty()) fail("{} holds no input_K.pb", quote(folder.string()));
  NamedTensors tensors;
  for (const auto& [number, path] : files) {
    const TensorFile file = open_tensor_file(path);
    const std::string& input = file.name.empty() ? checker_.input_number(number, path) : file.name;
    if (fixed_.contains(input)) continue;
    if (series_.contains(input) || !tensors.emplace(input, checker_.fitted(input, file.tensor, path)).second) {
      fail("{} gives {}, and so does another file; leave out one", quote(path), quote(input));
    }
  }
  return tensors;
}

Tensor Samples::read_from(Series& series, const std::string& input, int64_t number) const {
  const auto& [first, stack] = *std::prev(series.stacks.upper_bound(number));
  if (stack.is_one_sample) return checker_.fitted(input, stack.array.open().tensor, stack.array.path);
  if (!series.window || number < series.window_start || number >= series.window_start + series.window->shape()[0]) {
    if (!series.file || series.file_start != first) {
      series.file.reset();
      series.file = stack.array.open();
      series.file_start = first;
    }
    const int64_t count = series.file->tensor.shape()[0];
    const int64_t most = std::max<int64_t>(kWindowBytes / (series.file->tensor.byte_size() / count), 1);
    series.window.reset();
    series.window = read_entries(*series.file, number - first, std::min(most, first + count - number));
    series.window_start = number;
  }
  const Shape& shape = series.window->shape();
  const Tensor sample = series.window->slice(0, number - series.window_start, 1);
  return checker_.fitted(input, {sample.type(), {shape.begin() + 1, shape.end()}, sample.bytes()}, stack.array.path);
}

NamedTensors Samples::read(int64_t number) {
  NamedTensors tensors = sets_.empty() ? NamedTensors() : read_set(sets_.at(number));
  for (auto& [input, series] : series_) tensors.emplace(input, read_from(series, input, number));
  return tensors;
}

std::string Samples::path_of(const std::string& input, int64_t number) const {
  if (!series_.contains(input)) return sets_.at(number);
  return std::prev(series_.at(input).stacks.upper_bound(number))->second.array.path.string();
}

std::string Samples::label(int64_t number) const {
  const bool is_called_so = sets_.empty() || sets_.at(number).ends_with(sample_set_name(number));
  return fmt::format("sample {}{}", number, is_called_so ? "" : " in " + quote(sets_[number]));
}

}  // namespace scanify
