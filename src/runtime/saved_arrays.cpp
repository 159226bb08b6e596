#include "src/runtime/saved_arrays.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "src/advice/flags.hpp"
#include "src/runtime/zip.hpp"

namespace scanify {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kDecimalDigits = "0123456789";

/// Each number is padded with zeros to one length.
std::string counting_key(const fs::path& path) {
  constexpr size_t kLongestNumber = 20;
  const std::string name = path.filename().string();
  std::string key;
  for (size_t at = 0; at < name.size();) {
    const size_t digits = std::min(name.find_first_not_of(kDecimalDigits, at), name.size()) - at;
    if (digits > 0) key.append(kLongestNumber - std::min(digits, kLongestNumber), '0');
    key += name.substr(at, std::max<size_t>(digits, 1));
    at += std::max<size_t>(digits, 1);
  }
  return key + name;
}

/// "x" for "x_12", "x-12" and "x12".
std::string without_number(const std::string& name) {
  std::string rest = name.substr(0, name.find_last_not_of(kDecimalDigits) + 1);
  if (rest != name && !rest.empty() && std::string_view("_-. ").find(rest.back()) != std::string_view::npos) {
    rest.pop_back();
  }
  return rest;
}

std::vector<SavedArray> arrays_in_file(const fs::path& path) {
  const std::shared_ptr<const Storage> file = file_storage(path);
  if (!is_zip(*file)) return {{path.stem().string(), path, [=] { return open_tensor_file(path); }, true}};
  std::vector<SavedArray> arrays;
  for (const ZipMember& member : naming_in_errors(path, [&] { return zip_members(*file); })) {
    if (!member.name.ends_with(".npy")) continue;
    const fs::path inside = path.string() + "/" + member.name;
    const auto parse = [=] { return parse_tensor_file(zip_contents(file, member)); };
    const auto open = [=] { return naming_in_errors(inside, parse); };
    arrays.push_back({member.name.substr(0, member.name.size() - 4), inside, open});
  }
  if (arrays.empty()) fail("{} is an archive with no arrays; save them with numpy.savez", quote(path.string()));
  return arrays;
}

/// `are_alike` says that arrays of different names can be samples of one input, as the files of a folder are.
void sort_into(ArraysByInput& sorted, const std::vector<SavedArray>& arrays, const fs::path& path, bool are_alike,
               const std::vector<std::string>& inputs, const std::string& sole_input) {
  bool is_any_named = false;
  std::set<std::string> kinds;
  for (const SavedArray& array : arrays) {
    kinds.insert(without_number(array.name));
    auto input = std::ranges::find(inputs, array.name);
    if (input == inputs.end()) input = std::ranges::find(inputs, without_number(array.name));
    if (input == inputs.end()) continue;
    sorted[*input].push_back(array);
    is_any_named = true;
  }
  if (is_any_named || arrays.empty()) return;
  if (sole_input.empty() || (!are_alike && kinds.size() > 1)) {
    std::vector<std::string> names;
    for (const SavedArray& array : arrays) names.push_back(array.name);
    fail(
        "{} holds {}, and none is called after an input ({}); name them so, or name the input before the file, as in "
        "{}",
        quote(path.string()), quote_some(names), quote_some(inputs),
        for_a_shell(fmt::format("{}={}", inputs.empty() ? "NAME" : inputs[0], path.string())));
  }
  std::ranges::copy(arrays, std::back_inserter(sorted[sole_input]));
}

}  // namespace

std::vector<fs::path> array_files_in(const fs::path& folder) {
  std::map<std::string, fs::path> by_key;
  for (const fs::path& path : fs::directory_iterator(folder)) {
    // macOS puts a hidden twin beside each file on a foreign disk.
    const bool is_hidden = path.filename().string().starts_with('.');
    if (!is_hidden && (path.extension() == ".npy" || path.extension() == ".npz")) by_key[counting_key(path)] = path;
  }
  std::vector<fs::path> files;
  for (auto& [key, path] : by_key) files.push_back(std::move(path));
  return files;
}

ArraysByInput arrays_by_input(const fs::path& path, const std::vector<std::string>& inputs,
                              const std::string& sole_input) {
  ArraysByInput sorted;
  if (!fs::is_directory(path)) {
    sort_into(sorted, arrays_in_file(path), path, false, inputs, sole_input);
    return sorted;
  }
  std::vector<SavedArray> loose;
  for (const fs::path& file : array_files_in(path)) {
    std::vector<SavedArray> arrays = arrays_in_file(file);
    if (std::exchange(arrays[0].is_alone, false)) {
      loose.push_back(arrays[0]);
    } else {
      sort_into(sorted, arrays, file, false, inputs, sole_input);
    }
  }
  sort_into(sorted, loose, path, true, inputs, sole_input);
  return sorted;
}

Tensor saved_value_of(const std::string& input, const fs::path& file) {
  ArraysByInput sorted;
  sort_into(sorted, arrays_in_file(file), file, false, {input}, input);
  const std::vector<SavedArray>& arrays = sorted.at(input);
  if (arrays.size() > 1) {
    fail("{} holds {} arrays for {}, and --input takes one; give many as --samples", quote(file.string()),
         arrays.size(), quote(input));
  }
  return arrays[0].open().tensor;
}

}  // namespace scanify
