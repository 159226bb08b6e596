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

/// The folder may also be one set itself.
std::vector<std::string> sets_in(const fs::path& folder) {
  if (!fs::exists(folder)) fail("{} does not exist; --samples takes NAME=FILE or a folder", quote(folder.string()));
  if (!fs::is_directory(folder)) {
    fail("{} is no folder, so say which input it is for: --samples NAME=FILE", quote(folder.string()));
  }
  std::vector<std::string> sets;
  for (auto& [number, set] : sample_sets(folder)) sets.push_back(std::move(set));
  if (!sets.empty()) return sets;
  if (input_files(folder).empty()) {
    fail("{} holds no samples, such as {}/input_0.pb; give a .npy file as --samples NAME=FILE", quote(folder.string()),
         sample_set_name(0));
  }
  return {folder.string()};
}

std::vector<std::string> names_in(const NamedTensors& tensors) {
  const auto names = std::views::keys(tensors);
  return {names.begin(), names.end()};
}

}  // namespace

Samples::Samples(const CompareOptions& options, InputChecker checker) : checker_(std::move(checker)) {
  for (const auto& [name, file] : options.inputs) fixed_.insert(name);
  for (const auto& [name, value] : options.set) fixed_.insert(name);
  for (const SampleSource& source : options.samples) {
    if (source.input.empty()) {
      std::ranges::move(sets_in(source.path), std::back_inserter(sets_));
    } else {
      add_stack(source);
    }
  }
  require_equal_counts();

  // All are read once, so that a fault in the last one shows before any long work.
  const std::vector<std::string> names = names_in(read(0));
  if (names.empty()) fail("--input or --set holds fixed all that the samples give; leave out one or the other");
  inputs_ = {names.begin(), names.end()};
  for (int64_t number = 1; number < count_; ++number) {
    show_progress(options.progress, "reading samples", number, count_);
    if (const std::vector<std::string> own = names_in(read(number)); own != names) {
      fail("all samples must give the same inputs, but {} gives {} and the first {}", quote(sets_.at(number)),
           quote_some(own), quote_some(names));
    }
  }
}

void Samples::add_stack(const SampleSource& source) {
  if (fixed_.contains(source.input)) {
    fail("{} has both --samples and --input or --set; leave out one", quote(source.input));
  }
  TensorFile file = open_tensor_file(source.path);
  checker_.require_samples_of(source.input, file.tensor, source.path);
  if (file.tensor.size() == 0) fail("the samples in {} have no elements", quote(source.path.string()));
  Series& series = series_[source.input];
  const int64_t first = std::exchange(series.count, series.count + file.tensor.shape()[0]);
  series.stacks.emplace(first, Stack{source.path, std::move(file)});
}

void Samples::require_equal_counts() {
  count_ = std::ssize(sets_);
  std::string counted_in = sets_.empty() ? "" : fs::path(sets_[0]).parent_path().string();
  for (const auto& [input, series] : series_) {
    const Stack& stack = series.stacks.begin()->second;
    if (count_ > 0 && series.count != count_) {
      fail("each input needs the same number of samples, but {} gives {} and {} gives {}", quote(counted_in), count_,
           quote(stack.path.string()), series.count);
    }
    count_ = series.count;
    counted_in = stack.path.string();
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
  if (!series.window || number < series.window_start || number >= series.window_start + series.window->shape()[0]) {
    const int64_t count = stack.file.tensor.shape()[0];
    const int64_t most = std::max<int64_t>(kWindowBytes / (stack.file.tensor.byte_size() / count), 1);
    series.window.reset();
    series.window = read_entries(stack.file, number - first, std::min(most, first + count - number));
    series.window_start = number;
  }
  const Shape& shape = series.window->shape();
  const Tensor sample = series.window->slice(0, number - series.window_start, 1);
  return checker_.fitted(input, {sample.type(), {shape.begin() + 1, shape.end()}, sample.bytes()}, stack.path);
}

NamedTensors Samples::read(int64_t number) {
  NamedTensors tensors = sets_.empty() ? NamedTensors() : read_set(sets_.at(number));
  for (auto& [input, series] : series_) tensors.emplace(input, read_from(series, input, number));
  return tensors;
}

std::string Samples::label(int64_t number) const {
  const bool is_called_so = sets_.empty() || sets_.at(number).ends_with(sample_set_name(number));
  return fmt::format("sample {}{}", number, is_called_so ? "" : " in " + quote(sets_[number]));
}

}  // namespace scanify
