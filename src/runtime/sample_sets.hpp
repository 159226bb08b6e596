// How ONNX's test data lies in a folder: test_data_set_N/input_K.pb and output_K.pb.
#pragma once

#include <filesystem>
#include <map>
#include <string>

namespace scanify {

using NumberedPaths = std::multimap<int64_t, std::string>;

std::string sample_set_name(int64_t number);
NumberedPaths sample_sets(const std::filesystem::path& folder);
NumberedPaths input_files(const std::filesystem::path& set);

}  // namespace scanify
