#include "onnx_rewrite/graph/name_map.hpp"
#include "tests/support/support.hpp"

namespace scanify::THIS_TEST_FILE {
namespace {

TEST_CASE("a name map keeps every value at its address as it grows") {
  // Among this many names, some have the same 32 bits of hash.
  constexpr int kCount = 300'000;
  NameMap<int> map;
  std::vector<const int*> addresses;
  for (int number = 0; number < kCount; ++number) {
    addresses.push_back(&map.insert(std::to_string(number), number).first);
  }

  int found = 0;
  for (int number = 0; number < kCount; ++number) {
    found += static_cast<int>(map.find(std::to_string(number)) == addresses[number] && *addresses[number] == number);
  }
  CHECK(found == kCount);
  CHECK(map.find(std::to_string(kCount)) == nullptr);
}

TEST_CASE("a name map keeps the first value of a name until it is cleared") {
  const std::string name;
  NameMap<int> map;
  CHECK(map.insert(name, 1).second);
  CHECK_FALSE(map.insert(name, 2).second);
  CHECK(map[name] == 1);
  map.clear();
  CHECK(map.find(name) == nullptr);
  CHECK(map.insert(name, 3).first == 3);
}

}  // namespace
}  // namespace scanify::THIS_TEST_FILE
