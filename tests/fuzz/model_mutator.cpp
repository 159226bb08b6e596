// Few changes to a model's bytes leave it readable, so most mutations change a field of the parsed model instead.

#include <random>

#include "onnx_rewrite/proto.hpp"

extern "C" size_t LLVMFuzzerMutate(char* data, size_t size, size_t max_size);

namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

/// A field that is set, or one element of it.
struct Place {
  Message* message;
  const FieldDescriptor* field;
  int index;  // -1 unless it is repeated.
};

void collect(Message& message, std::vector<Place>& places) {
  const auto& access = *message.GetReflection();
  std::vector<const FieldDescriptor*> fields;
  access.ListFields(message, &fields);
  for (const FieldDescriptor* field : fields) {
    const bool nests = field->message_type() != nullptr;
    if (!field->is_repeated()) {
      places.push_back({&message, field, -1});
      if (nests) collect(*access.MutableMessage(&message, field), places);
      continue;
    }
    for (int index = 0; index < std::min(access.FieldSize(message, field), nests ? 1000 : 12); ++index) {
      places.push_back({&message, field, index});
      if (nests) collect(*access.MutableRepeatedMessage(&message, field, index), places);
    }
  }
}

class Mutator {
 public:
  Mutator(Message& model, unsigned seed) : random_(seed) { collect(model, places_); }

  void mutate() {
    if (places_.empty()) return;
    const Place place = pick(places_);
    if (random_() % 8 == 0) {
      remove(place);
    } else if (place.field->cpp_type() == FieldDescriptor::CPPTYPE_STRING) {
      change_text(place);
    } else if (place.field->cpp_type() == FieldDescriptor::CPPTYPE_MESSAGE) {
      repeat(place);
    } else {
      change_number(place);
    }
  }

 private:
  template <class Item>
  Item pick(const std::vector<Item>& items) {
    return items[random_() % items.size()];
  }

  static void remove(const Place& place) {
    const auto& [message, field, index] = place;
    const auto& access = *message->GetReflection();
    if (index < 0) {
      access.ClearField(message, field);
    } else {
      access.SwapElements(message, field, index, access.FieldSize(*message, field) - 1);
      access.RemoveLast(message, field);
    }
  }

  static void repeat(const Place& place) {
    const auto& [message, field, index] = place;
    const auto& access = *message->GetReflection();
    if (index >= 0) access.AddMessage(message, field)->CopyFrom(access.GetRepeatedMessage(*message, field, index));
  }

  static std::string text_at(const Place& place) {
    const auto& [message, field, index] = place;
    const auto& access = *message->GetReflection();
    return index < 0 ? access.GetString(*message, field) : access.GetRepeatedString(*message, field, index);
  }

  /// Mostly to what another field of its kind holds, which rewires a node or changes its operator.
  void change_text(const Place& place) {
    const auto& [message, field, index] = place;
    std::erase_if(places_, [&](const Place& other) { return other.field != place.field; });
    std::string text = random_() % 10 == 0 ? "" : text_at(pick(places_));
    if (field->name() == "raw_data") {
      text = text_at(place);
      if (!text.empty()) LLVMFuzzerMutate(text.data(), text.size(), text.size());
    }
    const auto& access = *message->GetReflection();
    index < 0 ? access.SetString(message, field, text) : access.SetRepeatedString(message, field, index, text);
  }

  void change_number(const Place& place) {
    const auto& [message, field, index] = place;
    const auto& access = *message->GetReflection();
    const int64_t number = random_() % 4 == 0 ? pick<int64_t>({INT64_MIN, INT32_MIN, 65536, INT32_MAX, INT64_MAX})
                                              : pick<int64_t>({-2, -1, 0, 0, 1, 1, 2, 3, 4, 6, 7, 9, 10, 11, 13, 16});
    if (field->cpp_type() == FieldDescriptor::CPPTYPE_INT64) {
      index < 0 ? access.SetInt64(message, field, number) : access.SetRepeatedInt64(message, field, index, number);
    } else if (field->cpp_type() == FieldDescriptor::CPPTYPE_INT32 && index < 0) {
      access.SetInt32(message, field, static_cast<int32_t>(number));
    }
  }

  std::mt19937 random_;
  std::vector<Place> places_;
};

}  // namespace

extern "C" size_t LLVMFuzzerCustomMutator(char* data, size_t size, size_t max_size, unsigned seed) {
  onnx::ModelProto model;
  if (seed % 5 == 0 || !model.ParseFromString(std::string(data, size))) return LLVMFuzzerMutate(data, size, max_size);
  Mutator(model, seed).mutate();
  const std::string bytes = model.SerializeAsString();
  return bytes.size() <= max_size ? bytes.copy(data, max_size) : size;
}
