#include "src/runtime/tensor_file.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "onnx_rewrite/tensor/tensor_proto.hpp"

namespace scanify {
namespace {

constexpr std::string_view kNpyMagic = "\x93NUMPY";
constexpr size_t kMaxRank = 64;

/// The header is a Python dict, such as {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }.
std::string_view value_of(std::string_view header, std::string_view key) {
  const size_t colon = header.find(':', header.find(key));
  const size_t start = colon == std::string_view::npos ? colon : header.find_first_not_of(' ', colon + 1);
  if (start == std::string_view::npos) fail("its header has no {}", key);
  return header.substr(start, header.find(header[start] == '(' ? ')' : ',', start) - start);
}

Type npy_type(std::string_view description) {
  static const std::map<std::string_view, Type> types = {
      {"f2", Type::float16}, {"f4", Type::float32}, {"f8", Type::float64}, {"i1", Type::int8},
      {"i2", Type::int16},   {"i4", Type::int32},   {"i8", Type::int64},   {"u1", Type::uint8},
      {"u2", Type::uint16},  {"u4", Type::uint32},  {"u8", Type::uint64},  {"b1", Type::boolean}};
  const auto found =
      description.size() >= 5 && description[4] == description[0] ? types.find(description.substr(2, 2)) : types.end();
  if (found == types.end()) fail("its dtype {} is no plain number; convert it with astype", printable(description));
  return found->second;
}

Shape npy_shape(std::string_view tuple) {
  Shape shape;
  std::istringstream items{std::string(tuple.substr(tuple.empty() ? 0 : 1))};
  for (std::string item; std::getline(items >> std::ws, item, ',');) {
    if (!(std::istringstream(item) >> shape.emplace_back()) || shape.size() > kMaxRank) fail("its shape is damaged");
  }
  return shape;
}

Tensor parse_npy(std::string_view bytes) {
  const size_t length_at = kNpyMagic.size() + 2;
  const size_t header_at = length_at + (bytes.size() > length_at && bytes[kNpyMagic.size()] == 1 ? 2 : 4);
  size_t length = 0;
  for (size_t at = header_at; at > length_at && at <= bytes.size(); --at) {
    length = (length * 256) + static_cast<uint8_t>(bytes[at - 1]);
  }
  if (header_at + length > bytes.size()) fail("it is cut short");
  const std::string_view header = bytes.substr(header_at, length);
  const std::string_view description = value_of(header, "descr");
  const Type type = npy_type(description);
  const Shape shape = npy_shape(value_of(header, "shape"));

  std::string data(bytes.substr(header_at + length));
  const int64_t width = bytes_of(type);
  if (element_count(shape).value_or(-1) * width != std::ssize(data)) {
    fail("its data does not fill its shape; it may be cut short");
  }
  for (auto item = data.begin(); description[1] == '>' && item != data.end(); item += width) {
    std::reverse(item, item + width);
  }
  if (!value_of(header, "fortran_order").starts_with("True")) return {type, shape, std::move(data)};
  Ints reversed_axes(shape.size());
  std::iota(reversed_axes.rbegin(), reversed_axes.rend(), 0);
  return Tensor(type, {shape.rbegin(), shape.rend()}, std::move(data)).transposed(reversed_axes);
}

}  // namespace

Tensor parse_tensor(const std::string& bytes) {
  if (bytes.starts_with(kNpyMagic)) return parse_npy(bytes);
  if (bytes.starts_with("PK")) fail("it is an archive, such as .npz; save the one array with numpy.save");
  TensorProto proto;
  if (!proto.ParseFromString(bytes) || !is_computable(type_of(proto))) {
    fail("it is neither a .npy file nor a TensorProto of numbers");
  }
  return from_proto(proto);
}

Tensor read_tensor_file(const std::filesystem::path& path) {
  const std::shared_ptr<const Storage> file = file_storage(path);
  try {
    return parse_tensor(Tensor(Type::uint8, {file->size()}, file, 0).bytes());
  } catch (const InputError& error) {
    fail("cannot read {}: {}", quote(path.string()), error.what());
  }
}

}  // namespace scanify
