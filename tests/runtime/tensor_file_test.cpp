#include "src/runtime/tensor_file.hpp"

#include "tests/support/support.hpp"

namespace scanify::THIS_TEST_FILE {
namespace {

const std::filesystem::path kSamples = std::filesystem::path(SCANIFY_ROOT) / "tests/fuzz/seeds/samples";

Tensor parse_tensor(const std::string& bytes) { return parse_tensor_file(computed_storage(bytes)).tensor; }

TEST_CASE("every way in which NumPy and ONNX store an array gives that array") {
  for (const char* name : {"plain.npy", "fortran_big_endian.npy", "version_2.npy", "plain.pb"}) {
    const Tensor tensor = open_tensor_file(kSamples / name).tensor;
    CHECK(tensor.shape() == Shape{2, 3});
    CHECK(to_reals(tensor) == std::vector{0.0, 0.25, 0.5, 0.75, 1.0, 1.25});
  }
  CHECK(difference(open_tensor_file(kSamples / "scalar.npy").tensor, int64(7)) == 0);
}

TEST_CASE("a damaged array is refused") {
  std::string bytes = read_file(kSamples / "plain.npy");
  for (size_t size = 0; size < bytes.size(); ++size) CHECK_THROWS_AS(parse_tensor(bytes.substr(0, size)), InputError);
  CHECK_THROWS_WITH(parse_tensor(bytes + bytes), doctest::Contains("more follows its array"));
  CHECK_THROWS_WITH(parse_tensor(bytes.replace(bytes.find("<f4"), 3, "<U1")), doctest::Contains("astype"));
}

TEST_CASE("a dtype needs no byte order") {
  const std::string plain = read_file(kSamples / "plain.npy");
  for (const char* dtype : {"'f4' ", "'=f4'", "\"f4\" "}) {
    CHECK(parse_tensor(std::string(plain).replace(plain.find("'<f4'"), 5, dtype)) == parse_tensor(plain));
  }
}

}  // namespace
}  // namespace scanify::THIS_TEST_FILE
