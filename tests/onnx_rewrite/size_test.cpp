#include "onnx_rewrite/analysis/size.hpp"
#include "tests/support/support.hpp"

namespace scanify::THIS_TEST_FILE {
namespace {

const Size kT = Size::symbol(1);
const Size kN = Size::symbol(2);

TEST_CASE("equal expressions are equal sizes however they were computed") {
  CHECK((kT + 1) * (kT - 1) == (kT * kT) - 1);
  CHECK(kT * kN * 3 == kN * (kT + kT + kT));
  CHECK((kT + 2) - kT == 2);
  CHECK(kT + 1 != kT);
  CHECK(kT != kN);
  CHECK(((kT * kN) + kT).symbols() == Sizes{kT, kN});
}

TEST_CASE("a division is followed only where it is exact") {
  CHECK((kT * kN * 6).divided_exactly(kN * 2) == kT * 3);
  CHECK(kT.divided_exactly(2) * 2 == kT);
  CHECK(kT.divided_exactly(kN) == kUnknown);
  CHECK(Size(7).divided_exactly(2) == kUnknown);
  CHECK(((kT * 4) + 2).divided_rounding_to_zero(2) == (kT * 2) + 1);
  CHECK(kT.divided_rounding_to_zero(2) == kUnknown);
  CHECK(Size(-7).divided_rounding_to_zero(2) == -3);
  CHECK(Size(7).divided_rounding_to_zero(0) == kUnknown);
}

TEST_CASE("a size that may wrap round or grow without end is unknown") {
  CHECK(Size(INT32_MAX) + 1 == kUnknown);
  CHECK(Size(INT64_MIN) * -1 == kUnknown);
  Size growing = kT + kN;
  for (int round = 0; round < 100; ++round) growing = growing * growing;
  CHECK(growing == kUnknown);
  CHECK_THROWS_AS(growing.number(), InternalError);
}

TEST_CASE("random linear sizes multiply out and divide back") {
  for (int trial = 0; trial < 200; ++trial) {
    const int64_t a = between(-9, 9);
    const int64_t b = between(-9, 9);
    const int64_t c = between(1, 9);
    const Size x = (kT * a) + b;
    const Size y = (kN * c) + a;
    CHECK(x * y == (kT * kN * (a * c)) + (kT * (a * a)) + (kN * (b * c)) + (a * b));
    CHECK((x * kN * c).divided_exactly(kN * c) == x);
    CHECK(x.is_positive() == (a >= 0 && b >= 0 && a + b > 0));
  }
}

}  // namespace
}  // namespace scanify::THIS_TEST_FILE
