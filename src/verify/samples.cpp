#include "src/verify/samples.hpp"

#include <list>
#include <set>

#include "onnx_rewrite/file/staged_file.hpp"
#include "onnx_rewrite/tensor/tensor_proto.hpp"

namespace scanify {
namespace {

constexpr std::string_view kSetPrefix = "test_data_set_";

void warn_of_older_files(const std::filesystem::path& folder, const std::set<std::filesystem::path>& written,
                         Report& report) {
  std::set<std::string> older;
  for (const std::filesystem::directory_entry& set : std::filesystem::directory_iterator(folder)) {
    if (!set.path().filename().string().starts_with(kSetPrefix) || !set.is_directory()) continue;
    for (const std::filesystem::directory_entry& entry : std::filesystem::directory_iterator(set)) {
      const std::filesystem::path& file = entry.path();
      if (file.extension() == ".pb" && !written.contains(file)) older.insert(file.string());
    }
  }
  if (older.empty()) return;
  report.warnings.push_back("--save-samples left files from before, which do not belong to this model: " +
                            quote_some({older.begin(), older.end()}));
}

}  // namespace

Sample sample_of(const Run& run, const GraphProto& second) {
  Sample sample;
  for (const ValueInfoProto& input : second.input()) {
    const auto fed = run.feeds.find(input.name());
    if (fed != run.feeds.end()) sample.inputs.emplace_back(to_proto(fed->second)).set_name(input.name());
  }
  for (const ValueInfoProto& output : second.output()) {
    const auto wanted = run.wanted.find(output.name());
    if (wanted == run.wanted.end() || wanted->second.size() != 1 || output.type().has_sequence_type()) break;
    sample.outputs.emplace_back(to_proto(wanted->second[0])).set_name(output.name());
  }
  return sample;
}

void check_sample_folder(const std::filesystem::path& folder) {
  if (folder.empty()) fail("--save-samples needs a folder");
  std::filesystem::path existing = std::filesystem::absolute(folder);
  while (!std::filesystem::exists(existing)) existing = existing.parent_path();
  if (!std::filesystem::is_directory(existing)) {
    fail("--save-samples needs a folder, and {} is a file", quote(existing.string()));
  }
  check_writable(existing / "input_0.pb");
}

void save_samples(const std::vector<Sample>& samples, const std::filesystem::path& folder, Report& report) {
  std::list<StagedFile> files;
  std::set<std::filesystem::path> written;
  int64_t bytes = 0;
  for (size_t number = 0; number < samples.size(); ++number) {
    const std::filesystem::path set = folder / fmt::format("{}{}", kSetPrefix, number);
    std::filesystem::create_directories(set);
    const auto stage = [&](std::string_view kind, const std::vector<TensorProto>& tensors) {
      for (size_t at = 0; at < tensors.size(); ++at) {
        const std::string content = tensors[at].SerializeAsString();
        files.emplace_back(*written.insert(set / fmt::format("{}_{}.pb", kind, at)).first).write(content);
        bytes += std::ssize(content);
      }
    };
    stage("input", samples[number].inputs);
    stage("output", samples[number].outputs);
  }
  for (StagedFile& file : files) file.commit();
  report.files.push_back({folder, bytes});
  warn_of_older_files(folder, written, report);
}

}  // namespace scanify
