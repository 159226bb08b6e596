// Finds the arrays in the files and folders that users bring, and which input each one is for.
#pragma once

#include <functional>
#include <map>

#include "src/runtime/tensor_file.hpp"

namespace scanify {

struct SavedArray {
  std::string name;            // As numpy.savez was given it, or that of the file without its extension.
  std::filesystem::path path;  // Messages show this. An archive stands in it as a folder.
  std::function<TensorFile()> open;
  bool is_alone = false;  // It is the whole of a file that the user named.
};

using ArraysByInput = std::map<std::string, std::vector<SavedArray>>;

/// The .npy and .npz files of a folder, in the order in which a person counts them: 2 comes before 10.
std::vector<std::filesystem::path> array_files_in(const std::filesystem::path& folder);

/// The arrays of a file or a folder. Each goes to the one of `inputs` that it is called after, with or without a
/// number, and others are left out. If none is so called, they go to `sole_input`. Fails if that is empty.
ArraysByInput arrays_by_input(const std::filesystem::path& path, const std::vector<std::string>& inputs,
                              const std::string& sole_input);

/// The one array of a file for this input.
Tensor saved_value_of(const std::string& input, const std::filesystem::path& file);

}  // namespace scanify
