#include <algorithm>

#include "tests/support/support.hpp"

namespace scanify {

std::mt19937& generator() {
  static std::mt19937 random;  // NOLINT(*-random-generator-seed): tests must be repeatable
  static const void* seeded_for = nullptr;
  const doctest::ContextOptions& options = *doctest::getContextOptions();
  if (std::exchange(seeded_for, options.currentTest) != options.currentTest) random.seed(options.rand_seed);
  return random;
}

int cases(int count) { return count / SCANIFY_SLOWDOWN; }

bool chance(double probability) { return std::bernoulli_distribution(probability)(generator()); }

int64_t between(int64_t low, int64_t high) { return std::uniform_int_distribution(low, high)(generator()); }

Tensor normal(const Shape& shape, double scale, Type type) {
  std::vector<double> values(element_count(shape).value_or(0));
  std::normal_distribution distribution(0.0, scale);
  std::ranges::generate(values, [&] { return distribution(generator()); });
  return real_tensor(type, values, shape);
}

}  // namespace scanify
