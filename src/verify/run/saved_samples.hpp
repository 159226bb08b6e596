#pragma once

#include <fstream>

#include "onnx_rewrite/system/staged_file.hpp"
#include "onnx_rewrite/system/temporary.hpp"
#include "scanify/options.hpp"
#include "scanify/report.hpp"
#include "src/verify/inputs/trials.hpp"

namespace scanify {

/// The runs that --save-samples writes. They wait in a temporary file until the comparison has passed.
class SavedSamples {
 public:
  /// Fails unless they could be written to `folder`, which may not hold those that the run reads.
  SavedSamples(std::filesystem::path folder, const std::vector<SampleSource>& sources);

  /// Takes what the second model is fed, and what the original gave, in the second model's order. It stops at an output
  /// that is no single tensor of numbers, since the later ones would get wrong numbers.
  void add(const Run& run, const GraphProto& second);
  void clear();
  bool lacks_outputs() const { return lacks_outputs_; }

  /// Writes test_data_set_N/input_K.pb and output_K.pb, as ONNX's own test data has them, under temporary names. Adds
  /// the folder to the report's files, and warns of the files from before that it will not replace.
  void stage(Report& report);
  /// Gives the files their names. Without it, they and any new folders go with this object.
  void commit();

 private:
  void create_folder(const std::filesystem::path& folder);

  std::filesystem::path folder_;
  TemporaryFolder temporary_folder_;
  TemporaryPath waiting_path_{temporary_folder_.path() / "samples"};
  std::ofstream waiting_;
  std::list<TemporaryPath> new_folders_;  // The innermost first.
  std::list<StagedFile> staged_;
  int64_t count_ = 0;
  bool lacks_outputs_ = false;
};

}  // namespace scanify
