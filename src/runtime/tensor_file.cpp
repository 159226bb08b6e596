#include "src/runtime/tensor_file.hpp"

#include <algorithm>
#include <limits>
#include <map>
#include <utility>

#include "onnx_rewrite/tensor/tensor_proto.hpp"

namespace scanify {
namespace {

constexpr std::string_view kNpyMagic = "\x93NUMPY";
constexpr size_t kMaxRank = 64;
/// NumPy itself refuses a header of more than 10,000.
constexpr int64_t kMaxHeaderBytes = 1 << 16;
/// Reading this much costs little more than reading one byte.
constexpr int64_t kShortReadBytes = 1 << 15;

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
  // Between quotes stand a byte order, which other writers than NumPy may leave out, and the type.
  const size_t start = std::min(description.find_first_not_of("'\"<>|="), description.size());
  const bool is_quoted = start > 0 && description.size() > start + 2 && description[start + 2] == description[0];
  const auto found = is_quoted ? types.find(description.substr(start, 2)) : types.end();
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

/// Big-endian elements, as little-endian ones.
class SwappedStorage final : public Storage {
 public:
  SwappedStorage(std::shared_ptr<const Storage> bytes, int64_t width) : bytes_(std::move(bytes)), width_(width) {}
  int64_t size() const override { return bytes_->size(); }
  std::string_view read(int64_t offset, int64_t count, std::string& buffer) const override {
    std::string unswapped;
    buffer = bytes_->read(offset, count, unswapped);
    for (auto item = buffer.begin(); buffer.end() - item >= width_; item += width_) std::reverse(item, item + width_);
    return buffer;
  }

 private:
  std::shared_ptr<const Storage> bytes_;
  int64_t width_;
};

std::string first_bytes(const std::shared_ptr<const Storage>& file, int64_t most) {
  return Tensor(Type::uint8, {std::min(most, file->size())}, file, 0).bytes();
}

Tensor with_axes_reversed(const Tensor& tensor) {
  Ints axes = first_numbers(tensor.rank());
  std::ranges::reverse(axes);
  return tensor.transposed(axes);
}

/// `start` holds the file's first bytes.
TensorFile parse_npy(std::string_view start, std::shared_ptr<const Storage> file) {
  const size_t length_at = kNpyMagic.size() + 2;
  const size_t header_at = length_at + (start.size() > length_at && start[kNpyMagic.size()] == 1 ? 2 : 4);
  size_t length = 0;
  for (size_t at = header_at; at > length_at && at <= start.size(); --at) {
    length = (length * 256) + static_cast<uint8_t>(start[at - 1]);
  }
  if (header_at + length > start.size()) fail("it is cut short, or its header is damaged");
  const std::string_view header = start.substr(header_at, length);
  const std::string_view description = value_of(header, "descr");
  const Type type = npy_type(description);
  const Shape shape = npy_shape(value_of(header, "shape"));

  const auto data_at = static_cast<int64_t>(header_at + length);
  const int64_t data_size = element_count(shape).value_or(-1) * bytes_of(type);
  if (data_size < 0 || data_size > file->size() - data_at) {
    fail("its data does not fill its shape; it may be cut short");
  }
  if (data_size < file->size() - data_at) {
    fail("more follows its array, as when numpy.save appends to a file; stack the arrays, or give each a file");
  }
  if (description[1] == '>') file = std::make_shared<SwappedStorage>(file, bytes_of(type));
  if (!value_of(header, "fortran_order").starts_with("True")) return {{type, shape, file, data_at}};
  return {.tensor = with_axes_reversed({type, {shape.rbegin(), shape.rend()}, file, data_at}),
          .is_in_fortran_order = true};
}

}  // namespace

TensorFile parse_tensor_file(const std::shared_ptr<const Storage>& file) {
  const std::string start = first_bytes(file, kMaxHeaderBytes);
  if (start.starts_with(kNpyMagic)) return parse_npy(start, file);
  TensorProto proto;
  if (file->size() > std::numeric_limits<int>::max() || !proto.ParseFromString(first_bytes(file, file->size())) ||
      !is_computable(type_of(proto))) {
    fail("it is neither a .npy file nor a TensorProto of numbers");
  }
  return {from_proto(proto), proto.name()};
}

TensorFile open_tensor_file(const std::filesystem::path& path) {
  const std::shared_ptr<const Storage> file = file_storage(path);
  return naming_in_errors(path, [&] { return parse_tensor_file(file); });
}

Tensor read_entries(const TensorFile& file, int64_t start, int64_t count) {
  const Tensor& all = file.tensor;
  Shape shape = all.shape();
  const int64_t entries = std::exchange(shape.at(0), count);
  if (!file.is_in_fortran_order || all.size() == 0) return {all.type(), shape, all.slice(0, start, count).bytes()};

  // The file has a row for each element of an entry. A view is read with all that lies between its elements, so this
  // takes a few rows at a time.
  const int64_t elements = all.size() / entries;
  const Tensor rows = with_axes_reversed(all).reshaped({elements, entries}).slice(1, start, count);
  const int64_t step = std::max<int64_t>(kShortReadBytes / (entries * bytes_of(all.type())), 1);
  std::string bytes;
  for (int64_t row = 0; row < elements; row += step) {
    bytes += rows.slice(0, row, std::min(step, elements - row)).bytes();
  }
  return {all.type(), shape,
          with_axes_reversed({all.type(), {shape.rbegin(), shape.rend()}, std::move(bytes)}).bytes()};
}

}  // namespace scanify
