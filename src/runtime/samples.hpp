#pragma once

#include "onnx_rewrite/graph/walk.hpp"
#include "scanify/options.hpp"
#include "src/runtime/input_checker.hpp"
#include "src/runtime/runtime.hpp"
#include "src/runtime/saved_arrays.hpp"

namespace scanify {

/// The user's own inputs for many runs. They stay in their files, and are read a few at a time.
class Samples {
 public:
  /// Fails, naming the file, on any that does not fit. --input and --set take the place of a folder's or an archive's.
  /// A file with no input's name is not taken to be for one that `needs_none`.
  Samples(const CompareOptions& options, InputChecker checker, NameSet needs_none = {});

  int64_t count() const { return count_; }
  bool holds(const std::string& input) const { return inputs_.contains(input); }
  /// Reads one sample, in the types of the inputs. Reading them in order is fastest.
  NamedTensors read(int64_t number);
  /// Gives a text such as "sample 3".
  std::string label(int64_t number) const;
  /// The file or the folder that holds this sample of the input.
  std::string path_of(const std::string& input, int64_t number) const;

 private:
  /// An array with samples of one input along its first axis, or with one sample and no such axis.
  struct Stack {
    SavedArray array;
    bool is_one_sample = false;
  };

  /// All the samples of one input.
  struct Series {
    std::map<int64_t, Stack> stacks;  // The key is the number of a stack's first sample.
    int64_t count = 0;
    std::optional<TensorFile> file;  // Only one is open, since a compressed one takes memory.
    int64_t file_start = 0;
    std::optional<Tensor> window;  // The samples that were read last.
    int64_t window_start = 0;
  };

  void add(const SampleSource& source);
  void add_array(const std::string& input, const SavedArray& array);
  void require_equal_counts();
  NamedTensors read_set(const std::filesystem::path& folder) const;
  Tensor read_from(Series& series, const std::string& input, int64_t number) const;

  InputChecker checker_;
  NameSet fixed_;
  NameSet needs_none_;             // This has the fixed inputs too.
  std::vector<std::string> sets_;  // The folders that hold one sample each.
  std::map<std::string, Series> series_;
  NameSet inputs_;
  int64_t count_ = 0;
};

}  // namespace scanify
