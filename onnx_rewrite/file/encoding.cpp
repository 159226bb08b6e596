#include "onnx_rewrite/file/encoding.hpp"

#include <algorithm>

#include "onnx_rewrite/error.hpp"
#include "onnx_rewrite/file/save.hpp"
#include "onnx_rewrite/wire.hpp"

namespace onnx_rewrite {
namespace {

Encoding encode_tensor(std::string_view skeleton, const Model& model) {
  TensorProto tensor;
  const Payload* payload = tensor.ParseFromString(std::string(skeleton)) ? model.payload(tensor) : nullptr;
  Encoding result;
  if (payload == nullptr) {
    result.add_view(skeleton);
    return result;
  }
  forget_location(tensor);
  const std::string header = tensor.SerializeAsString();
  size_t cut = 0;  // Fields go in the order of their numbers.
  for (const WireField& field : wire_fields(header)) {
    if (field.number > payload->field) break;
    cut += field.whole.size();
  }
  result.add(header.substr(0, cut) + wire_header(payload->field, payload->data.byte_size()));
  result.add(payload->data);
  result.add(header.substr(cut));
  return result;
}

Encoding encode_message(std::string_view skeleton, const google::protobuf::Descriptor& type, const Model& model) {
  if (&type == TensorProto::descriptor()) return encode_tensor(skeleton, model);
  Encoding result;
  for (const WireField& field : wire_fields(skeleton)) {
    const google::protobuf::Descriptor* inner = field.message_type(type);
    if (inner == nullptr || field.content.find(kPayloadKey) == std::string_view::npos) {
      result.add_view(field.whole);
    } else {
      Encoding content = encode_message(field.content, *inner, model);
      result.add(wire_header(field.number, content.size()));
      result.add(std::move(content));
    }
  }
  return result;
}

}  // namespace

void Encoding::add(std::string bytes) {
  size_ += std::ssize(bytes);
  parts_.emplace_back(std::move(bytes));
}

void Encoding::add(const Tensor& tensor) {
  parts_.emplace_back(tensor);
  size_ += tensor.byte_size();
}

void Encoding::add(Encoding other) {
  size_ += other.size_;
  std::ranges::move(other.parts_, std::back_inserter(parts_));
}

void Encoding::add_view(std::string_view bytes) {
  size_ += std::ssize(bytes);
  auto* last = parts_.empty() ? nullptr : std::get_if<std::string_view>(&parts_.back());
  if (last != nullptr && last->end() == bytes.begin()) {
    *last = {last->begin(), bytes.end()};
  } else {
    parts_.emplace_back(bytes);
  }
}

void Encoding::stream(const Sink& sink) const {
  for (const auto& part : parts_) {
    if (const auto* tensor = std::get_if<Tensor>(&part)) {
      tensor->stream(sink);
    } else if (const auto* view = std::get_if<std::string_view>(&part)) {
      sink(*view);
    } else {
      sink(std::get<std::string>(part));
    }
  }
}

Encoding encode(const Model& model) {
  const size_t size = model.proto.ByteSizeLong();
  if (size > kMaxProtoBytes) fail("the graph passes protobuf's 2 GiB even without its weights");
  auto skeleton = std::make_unique<std::string>(size, '\0');
  static_cast<void>(model.proto.SerializeWithCachedSizesToArray(reinterpret_cast<uint8_t*>(skeleton->data())));
  Encoding encoding = encode_message(*skeleton, *ModelProto::descriptor(), model);
  encoding.keep(std::move(skeleton));
  return encoding;
}

void forget_location(TensorProto& tensor) {
  if (tensor.data_location() == TensorProto::EXTERNAL) {
    tensor.clear_data_location();
    tensor.clear_external_data();
  }
  remove_where(*tensor.mutable_external_data(), [](const auto& entry) { return entry.key() == kPayloadKey; });
}

}  // namespace onnx_rewrite
