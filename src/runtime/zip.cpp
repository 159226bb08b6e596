#include "src/runtime/zip.hpp"

#include <google/protobuf/io/gzip_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <algorithm>

namespace scanify {
namespace {

using namespace std::string_view_literals;

constexpr uint64_t kStored = 0;
constexpr uint64_t kDeflated = 8;
/// A field of 32 bits with this value has its true value in a field of 64 bits.
constexpr int64_t kSeeZip64 = 0xFFFFFFFF;
/// The directory's last record, with the longest comment and the two records of zip64 before it.
constexpr int64_t kLongestTail = 22 + 0xFFFF + 20 + 56;
/// Protobuf's streams count in `int`.
constexpr int64_t kMostUnpackedBytes = (int64_t{1} << 31) - 64;

[[noreturn]] void fail_as_damaged() { fail("the archive is damaged or cut short"); }

std::string part_of(const Storage& archive, int64_t start, int64_t count) {
  if (start < 0 || count < 0 || count > archive.size() - start) fail_as_damaged();
  std::string buffer;
  return std::string(archive.read(start, count, buffer));
}

int64_t field_at(std::string_view bytes, size_t start, size_t width) {
  if (start > bytes.size() || width > bytes.size() - start) fail_as_damaged();
  uint64_t value = 0;
  for (size_t at = start + width; at > start; --at) value = (value << 8U) | static_cast<uint8_t>(bytes[at - 1]);
  return static_cast<int64_t>(value);
}

std::string directory_of(const Storage& archive) {
  const int64_t length = std::min(archive.size(), kLongestTail);
  const std::string tail = part_of(archive, archive.size() - length, length);
  const size_t end = tail.rfind("PK\5\6");
  if (end == std::string::npos) fail_as_damaged();
  if (end >= 76 && tail.compare(end - 76, 4, "PK\6\6") == 0) {
    return part_of(archive, field_at(tail, end - 28, 8), field_at(tail, end - 36, 8));
  }
  return part_of(archive, field_at(tail, end + 16, 4), field_at(tail, end + 12, 4));
}

void read_zip64_fields(std::string_view extras, ZipMember& member) {
  for (size_t start = 0; start < extras.size(); start += 4 + field_at(extras, start + 2, 2)) {
    if (field_at(extras, start, 2) != 1) continue;
    size_t at = start + 4;
    for (int64_t* field : {&member.size, &member.packed_size, &member.header_at}) {
      if (*field == kSeeZip64) *field = field_at(extras, std::exchange(at, at + 8), 8);
    }
  }
}

class MemberStorage final : public Storage {
 public:
  MemberStorage(std::shared_ptr<const Storage> archive, int64_t start, int64_t size)
      : archive_(std::move(archive)), start_(start), size_(size) {}
  int64_t size() const override { return size_; }
  std::string_view read(int64_t offset, int64_t count, std::string& buffer) const override {
    return buffer = part_of(*archive_, start_ + offset, count);
  }

 private:
  std::shared_ptr<const Storage> archive_;
  int64_t start_;
  int64_t size_;
};

/// Gzip holds the same stream as zip, before the same checksum and size. So protobuf can unpack and check it.
std::string inflated(const std::string& packed, const ZipMember& member) {
  std::string gzip = std::string("\x1F\x8B\x08\0\0\0\0\0\0\xFF"sv) + packed;
  for (const uint64_t field : {member.checksum, static_cast<uint64_t>(member.size)}) {
    for (unsigned shift = 0; shift < 32; shift += 8) gzip += static_cast<char>(field >> shift);
  }
  google::protobuf::io::ArrayInputStream input(gzip.data(), static_cast<int>(gzip.size()));
  google::protobuf::io::GzipInputStream stream(&input);
  std::string bytes;
  const void* chunk = nullptr;
  for (int count = 0; std::ssize(bytes) <= member.size && stream.Next(&chunk, &count);) {
    bytes.append(static_cast<const char*>(chunk), count);
  }
  if (stream.ZlibErrorCode() < 0 || std::ssize(bytes) != member.size) fail_as_damaged();
  return bytes;
}

}  // namespace

bool is_zip(const Storage& file) {
  const std::string start = part_of(file, 0, std::min<int64_t>(file.size(), 4));
  return start == "PK\3\4" || start == "PK\5\6";
}

std::vector<ZipMember> zip_members(const Storage& archive) {
  const std::string directory = directory_of(archive);
  std::vector<ZipMember> members;
  for (std::string_view rest = directory; !rest.empty();) {
    const size_t name_length = field_at(rest, 28, 2);
    const size_t extras_length = field_at(rest, 30, 2);
    const size_t length = 46 + name_length + extras_length + field_at(rest, 32, 2);
    if (!rest.starts_with("PK\1\2") || length > rest.size()) fail_as_damaged();
    members.push_back({.name = std::string(rest.substr(46, name_length)),
                       .method = static_cast<uint64_t>(field_at(rest, 10, 2)),
                       .checksum = static_cast<uint64_t>(field_at(rest, 16, 4)),
                       .packed_size = field_at(rest, 20, 4),
                       .size = field_at(rest, 24, 4),
                       .header_at = field_at(rest, 42, 4)});
    read_zip64_fields(rest.substr(46 + name_length, extras_length), members.back());
    rest.remove_prefix(length);
  }
  return members;
}

std::shared_ptr<const Storage> zip_contents(const std::shared_ptr<const Storage>& archive, const ZipMember& member) {
  const std::string header = part_of(*archive, member.header_at, 30);
  const int64_t start = member.header_at + 30 + field_at(header, 26, 2) + field_at(header, 28, 2);
  if (member.size < 0 || member.packed_size > archive->size() - start) fail_as_damaged();
  if (member.method == kStored) {
    if (member.size != member.packed_size) fail_as_damaged();
    return std::make_shared<MemberStorage>(archive, start, member.size);
  }
  if (member.method != kDeflated) fail("it is not compressed as NumPy does it; save it with numpy.savez");
  if (std::max(member.size, member.packed_size) > kMostUnpackedBytes) {
    fail("a compressed array is limited to 2 GiB; save it with numpy.savez or numpy.save");
  }
  return computed_storage(inflated(part_of(*archive, start, member.packed_size), member));
}

}  // namespace scanify
