#include "onnx_rewrite/file/save.hpp"

#include <algorithm>

#include "onnx_rewrite/error.hpp"
#include "onnx_rewrite/file/encoding.hpp"
#include "onnx_rewrite/system/staged_file.hpp"
#include "onnx_rewrite/tensor/tensor_proto.hpp"

namespace onnx_rewrite {
namespace {

namespace fs = std::filesystem;

void add_entry(TensorProto& tensor, const std::string& key, const std::string& value) {
  onnx::StringStringEntryProto& entry = *tensor.add_external_data();
  entry.set_key(key);
  entry.set_value(value);
}

/// The external tensors of a model, laid out in one file. Its name comes from its content, so it
/// never replaces other data, and an old model never meets new data.
class DataFile {
 public:
  /// Takes the tensors that were external, or all the large ones if the model would otherwise pass `max_model_bytes`.
  DataFile(Model& model, int64_t max_model_bytes) {
    std::vector<std::pair<TensorProto*, const Payload*>> large;
    auto inside = static_cast<int64_t>(model.proto.ByteSizeLong());
    for_each_tensor(model.proto, [&](TensorProto& tensor) {
      const Payload* payload = model.payload(tensor);
      if (payload == nullptr) return;
      large.emplace_back(&tensor, payload);
      (payload->external ? total_bytes_ : inside) += payload->data.byte_size();
    });
    total_bytes_ += inside;
    for (const auto& [tensor, payload] : large) {
      if (payload->external || inside > max_model_bytes) take(*tensor, payload->data);
    }
  }

  /// About how much this file and the model's take together.
  int64_t total_bytes() const { return total_bytes_; }
  bool empty() const { return tensors_.empty(); }
  int64_t size() const { return content_.size(); }

  /// Writes the content, points the tensors at it, and returns the name that the file must get.
  std::string write(const fs::path& model_path, const Sink& sink) {
    uint64_t digest = 0;
    content_.stream([&](std::string_view chunk) {
      digest = (digest * 0x9e3779b97f4a7c15) + std::hash<std::string_view>()(chunk);
      sink(chunk);
    });
    std::string stem = model_path.stem().string();
    std::ranges::replace(stem, '.', '_');  // ONNX refuses a location that holds "..".
    const std::string name = fmt::format("{}.{:016x}.data", stem, digest);
    for (TensorProto* tensor : tensors_) add_entry(*tensor, "location", name);
    return name;
  }

 private:
  void take(TensorProto& tensor, const Tensor& data) {
    // Runtimes map large tensors, which takes whole pages.
    const int64_t alignment = data.byte_size() >= (1 << 20) ? 4096 : 16;
    content_.add(std::string((alignment - (content_.size() % alignment)) % alignment, '\0'));
    forget_location(tensor);
    tensor.set_data_location(TensorProto::EXTERNAL);
    add_entry(tensor, "offset", std::to_string(content_.size()));
    add_entry(tensor, "length", std::to_string(data.byte_size()));
    content_.add(data);
    tensors_.push_back(&tensor);
  }

  int64_t total_bytes_ = 0;
  Encoding content_;
  std::vector<TensorProto*> tensors_;
};

}  // namespace

std::vector<SavedFile> save_model(Model model, const fs::path& path, const SaveOptions& options) {
  for (const fs::path& data : model.data_files) {
    if (would_replace(path, data)) fail("{} holds the input's weights; choose another name", quote(path.string()));
  }
  DataFile data(model, options.max_model_bytes);
  int64_t written = 0;
  const auto into = [&](StagedFile& file) {
    return [&](std::string_view chunk) {
      file.write(chunk);
      written += std::ssize(chunk);
      if (options.progress) options.progress(static_cast<double>(written) / static_cast<double>(data.total_bytes()));
    };
  };

  StagedFile model_file(path);
  std::optional<StagedFile> data_file;
  std::vector<SavedFile> files{{path}};
  if (!data.empty()) {
    files.push_back({path.parent_path() / data.write(path, into(data_file.emplace(path))), data.size()});
    data_file->close();
  }
  encode(model).stream(into(model_file));
  model_file.close();
  files[0].bytes = written - data.size();
  if (options.before_commit) options.before_commit(files);

  const SignalsHeld held;  // New data without its model would be litter.
  const bool data_is_new = data_file && !fs::exists(files[1].path);
  if (data_file) data_file->commit_as(files[1].path);
  try {
    model_file.commit();
  } catch (const InputError&) {
    if (data_is_new) fs::remove(files[1].path);
    throw;
  }
  return files;
}

bool keep_data_inside(Model& model) {
  if (encode(model).size() > kMaxProtoBytes) return false;
  for (Payload& payload : model.payloads) payload.external = false;
  return true;
}

std::optional<std::string> serialize_model(const Model& model) {
  const Encoding encoding = encode(model);
  if (encoding.size() > kMaxProtoBytes) return std::nullopt;
  std::string bytes;
  bytes.reserve(encoding.size());
  encoding.stream([&](std::string_view chunk) { bytes += chunk; });
  return bytes;
}

}  // namespace onnx_rewrite
