#include "onnx_rewrite/file/load.hpp"

#include <algorithm>
#include <memory>

#include "onnx_rewrite/error.hpp"
#include "onnx_rewrite/file/external_data.hpp"
#include "onnx_rewrite/file/other_formats.hpp"
#include "onnx_rewrite/graph/walk.hpp"
#include "onnx_rewrite/system/mapped_file.hpp"
#include "onnx_rewrite/tensor/tensor_proto.hpp"
#include "onnx_rewrite/wire.hpp"

namespace onnx_rewrite {
namespace {

namespace fs = std::filesystem;
using google::protobuf::Descriptor;

/// Copies a serialized model, leaving out the data of its large tensors, which become payloads.
class Stripper {
 public:
  Stripper(std::string_view file, std::shared_ptr<const Storage> storage, Model& model)
      : file_(file), storage_(std::move(storage)), model_(model) {}

  std::string strip(std::string_view message, const Descriptor& type, int depth = 0) {
    constexpr int kProtobufDepthLimit = 100;
    if (depth > kProtobufDepthLimit) fail("its graphs are nested more than {} deep", kMaxNesting);
    if (&type == TensorProto::descriptor()) return strip_tensor(message);
    std::string stripped;
    for (const WireField& field : wire_fields(message)) {
      const Descriptor* inner = field.message_type(type);
      // ONNX's checker needs to read the indices of a sparse tensor.
      if (inner == nullptr || inner == onnx::SparseTensorProto::descriptor()) {
        stripped += field.whole;
      } else {
        const std::string content = strip(field.content, *inner, depth + 1);
        stripped += wire_header(field.number, content.size()) + content;
      }
    }
    return stripped;
  }

 private:
  std::string strip_tensor(std::string_view message) {
    // Packed floats and doubles are encoded just as raw data is.
    const auto is_data = [](const WireField& field) {
      return field.number == TensorProto::kRawDataFieldNumber || field.number == TensorProto::kFloatDataFieldNumber ||
             field.number == TensorProto::kDoubleDataFieldNumber;
    };
    const std::vector<WireField> fields = wire_fields(message);
    const auto data = std::ranges::find_if(fields, is_data);
    if (std::ranges::count_if(fields, is_data) != 1 || std::ssize(data->content) < kLargeTensorBytes) {
      return std::string(message);
    }
    std::string stripped;
    for (const WireField& field : fields) {
      if (!is_data(field)) stripped += field.whole;
    }
    TensorProto reference;
    const Tensor bytes(Type::uint8, {std::ssize(data->content)}, storage_, data->content.data() - file_.data());
    model_.attach(reference, {.data = bytes, .field = data->number});
    return stripped + reference.SerializeAsString();
  }

  std::string_view file_;
  std::shared_ptr<const Storage> storage_;
  Model& model_;
};

Model parse_skeleton(std::string_view bytes, const std::shared_ptr<const Storage>& storage, const std::string& name) {
  if (bytes.empty()) fail("{} is empty; export or download it again", name);
  if (is_lfs_pointer(bytes)) fail("{} is a Git LFS pointer, not the model; fetch it with 'git lfs pull'", name);
  Model model;
  try {
    const std::string skeleton = Stripper(bytes, storage, model).strip(bytes, *ModelProto::descriptor());
    if (!model.proto.ParseFromString(skeleton)) fail("it does not parse");
    if (!model.proto.has_graph()) fail("it has no graph");
    if (model.proto.opset_import().empty() && model.proto.ir_version() >= 3) fail("it imports no opset");
  } catch (const InputError& error) {
    if (const std::optional<std::string> format = other_format(bytes)) fail("{} {}", name, *format);
    fail("{} is cut short, damaged or not an ONNX model ({}); export or download it again", name, error.what());
  }
  return model;
}

Model with_checked_data(Model model, const std::optional<fs::path>& path) {
  ExternalData external(path);
  for_each_tensor(model.proto, [&](TensorProto& tensor) {
    if (tensor.data_location() == TensorProto::EXTERNAL && model.payload(tensor) == nullptr) {
      model.attach(tensor, {.data = external.find(tensor), .external = true});
    }
    if (const Payload* payload = model.payload(tensor)) {
      check_size(tensor, payload->data.byte_size());
    } else {
      check_size(tensor);
    }
  });
  model.data_files = external.files();
  return model;
}

Model load_skeleton(const fs::path& path) {
  const std::shared_ptr<const Storage> storage = file_storage(path);
  const auto size = static_cast<size_t>(storage->size());
  if (size == 0) return parse_skeleton({}, storage, quote(path.string()));
  return parse_skeleton({map_file(path, size).get(), size}, storage, quote(path.string()));
}

}  // namespace

Model load_model(const fs::path& path) { return with_checked_data(load_skeleton(path), path); }

std::set<fs::path> data_files_named_by(const fs::path& path) {
  Model model = load_skeleton(path);
  std::set<fs::path> files;
  for_each_tensor(model.proto, [&](const TensorProto& tensor) {
    for (const auto& entry : tensor.external_data()) {
      if (entry.key() == "location") files.insert(path.parent_path() / relative_path_of(entry.value(), path));
    }
  });
  return files;
}

Model parse_model(std::string bytes) {
  const auto shared = std::make_shared<const std::string>(std::move(bytes));
  return with_checked_data(parse_skeleton(*shared, memory_storage(shared), "the input"), std::nullopt);
}

}  // namespace onnx_rewrite
