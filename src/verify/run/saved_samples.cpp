#include "src/verify/run/saved_samples.hpp"

#include <google/protobuf/io/zero_copy_stream_impl.h>
#include <google/protobuf/util/delimited_message_util.h>

#include <list>
#include <set>

#include "onnx_rewrite/analysis/fact.hpp"
#include "onnx_rewrite/system/staged_file.hpp"
#include "onnx_rewrite/tensor/tensor_proto.hpp"
#include "src/runtime/sample_sets.hpp"

namespace scanify {
namespace {

namespace fs = std::filesystem;

void check_sample_folder(const fs::path& folder, const std::vector<SampleSource>& sources) {
  if (folder.empty()) fail("--save-samples needs a folder");
  fs::path existing = fs::absolute(folder);
  while (!fs::exists(existing)) existing = existing.parent_path();
  if (!fs::is_directory(existing)) fail("--save-samples needs a folder, and {} is a file", quote(existing.string()));
  check_writable(existing / "input_0.pb");
  for (const SampleSource& source : sources) {
    std::error_code absent;
    const bool is_a_set = fs::exists(source.path / "input_0.pb", absent);
    if (fs::equivalent(is_a_set ? source.path / ".." : source.path, folder, absent)) {
      fail("--save-samples would replace the samples in {}; give it another folder", quote(source.path.string()));
    }
  }
}

void add_older_files(const fs::path& set, const std::set<fs::path>& written, std::set<std::string>& older) {
  for (const fs::directory_entry& file : fs::directory_iterator(set)) {
    if (file.path().extension() == ".pb" && !written.contains(file.path())) older.insert(file.path().string());
  }
}

void add_older_sets(const fs::path& folder, int64_t written, std::set<std::string>& older) {
  for (const auto& [number, set] : sample_sets(folder)) {
    const bool is_written = number < written && set == folder / sample_set_name(number);
    if (!is_written && fs::is_directory(set)) add_older_files(set, {}, older);
  }
}

}  // namespace

SavedSamples::SavedSamples(fs::path folder, const std::vector<SampleSource>& sources) : folder_(std::move(folder)) {
  check_sample_folder(folder_, sources);
  clear();
}

void SavedSamples::clear() {
  waiting_ = std::ofstream(waiting_path_.path(), std::ios::binary);
  count_ = 0;
  lacks_outputs_ = false;
}

void SavedSamples::add(const Run& run, const GraphProto& second) {
  NodeProto sample;  // Each attribute holds the tensors of one kind.
  AttributeProto& inputs = *sample.add_attribute();
  inputs.set_name("input");
  for (const ValueInfoProto& input : second.input()) {
    const auto fed = run.feeds.find(input.name());
    if (fed != run.feeds.end()) (*inputs.add_tensors() = to_proto(fed->second)).set_name(input.name());
  }
  AttributeProto& outputs = *sample.add_attribute();
  outputs.set_name("output");
  for (const ValueInfoProto& output : second.output()) {
    const auto wanted = run.wanted.find(output.name());
    if (wanted == run.wanted.end() || wanted->second.size() != 1) break;
    const bool is_undeclared = output.type().value_case() == onnx::TypeProto::VALUE_NOT_SET;
    if (!is_undeclared && declared_fact(output).type != wanted->second[0].type()) break;
    (*outputs.add_tensors() = to_proto(wanted->second[0])).set_name(output.name());
  }
  lacks_outputs_ |= outputs.tensors_size() < second.output_size();
  if (!google::protobuf::util::SerializeDelimitedToOstream(sample, &waiting_)) waiting_.setstate(std::ios::failbit);
  ++count_;
}

void SavedSamples::create_folder(const fs::path& folder) {
  if (folder.empty() || fs::exists(folder)) return;
  create_folder(folder.parent_path());
  const SignalsHeld held;
  if (fs::create_directory(folder)) new_folders_.emplace_front(folder);
}

void SavedSamples::commit() {
  const SignalsHeld held;
  for (TemporaryPath& folder : new_folders_) folder.keep();
  for (StagedFile& file : staged_) file.commit();
}

void SavedSamples::stage(Report& report) {
  if (!waiting_.flush()) {
    fail("cannot keep the samples in {}; set TMPDIR to a folder with more room", quote(waiting_path_.path().string()));
  }
  std::ifstream waiting(waiting_path_.path(), std::ios::binary);
  google::protobuf::io::IstreamInputStream stream(&waiting);
  std::set<std::string> older;
  int64_t bytes = 0;
  for (int64_t number = 0; number < count_; ++number) {
    NodeProto sample;
    if (!google::protobuf::util::ParseDelimitedFromZeroCopyStream(&sample, &stream, nullptr)) {
      fail("cannot read the samples back from {}", quote(waiting_path_.path().string()));
    }
    const fs::path set = folder_ / sample_set_name(number);
    create_folder(set);
    std::set<fs::path> written;
    for (const AttributeProto& kind : sample.attribute()) {
      for (int at = 0; at < kind.tensors_size(); ++at) {
        const std::string content = kind.tensors(at).SerializeAsString();
        StagedFile& file = staged_.emplace_back(*written.insert(set / fmt::format("{}_{}.pb", kind.name(), at)).first);
        file.write(content);
        file.close();
        bytes += std::ssize(content);
      }
    }
    add_older_files(set, written, older);
  }
  report.files.push_back({folder_, bytes});
  add_older_sets(folder_, count_, older);
  if (older.empty()) return;
  report.warnings.push_back("--save-samples left files from before, which do not belong to this model: " +
                            quote_some({older.begin(), older.end()}));
}

}  // namespace scanify
