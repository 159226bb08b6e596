#include "src/runtime/samples.hpp"

#include "onnx_rewrite/file/load.hpp"
#include "onnx_rewrite/system/temporary.hpp"
#include "tests/support/support.hpp"

namespace scanify::THIS_TEST_FILE {
namespace {

namespace fs = std::filesystem;

Samples samples_of(const CompareOptions& options) {
  const ModelProto model = model_of("g (float[T,3] X, int32[1] k) => (float[T,3] Y) { Y = Tanh (X) }");
  const ModelProfile profile = profile_of(parse_model(model.SerializeAsString()));
  return {options, InputChecker(profile, profile, {})};
}

std::string why_not(const CompareOptions& options) {
  try {
    samples_of(options);
  } catch (const InputError& error) {
    return error.what();
  }
  return "they were read";
}

TEST_CASE("the files of one input follow each other and may differ in length") {
  const TemporaryFolder folder;
  const Tensor shorter = normal({2, 4, 3});
  const Tensor longer = normal({3, 9, 3}, 1, Type::float64);
  Samples samples =
      samples_of({.samples = {{write_tensor(folder.path() / "a.pb", shorter), "X"},
                              {write_tensor(folder.path() / "k.pb", int_tensor({5, 6, 7, 8, 9}, {5, 1})), "k"},
                              {write_tensor(folder.path() / "b.pb", longer), "X"}}});
  REQUIRE(samples.count() == 5);
  for (const int64_t number : {4, 0, 1, 2, 3, 0}) {
    const NamedTensors sample = samples.read(number);
    const Tensor x = number < 2 ? shorter.slice(0, number, 1) : longer.slice(0, number - 2, 1);
    CHECK(sample.at("X") == cast(x.reshaped({x.shape()[1], 3}), Type::float32));
    CHECK(sample.at("k") == int32s({5 + number}));
  }
}

TEST_CASE("sets are read in the order of their numbers and their files by name or else by place") {
  const TemporaryFolder folder;
  std::vector<NamedTensors> sets;
  for (int64_t number = 0; number < 12; ++number) {
    sets.push_back({{"X", normal({1 + number, 3})}, {"k", int32s({number})}});
  }
  const SampleSource source = write_samples(folder.path(), sets);
  write_tensor(folder.path() / "test_data_set_2/input_0.pb", sets[2].at("k"), "k");
  write_tensor(folder.path() / "test_data_set_2/input_1.pb", sets[2].at("X"), "X");
  write_tensor(folder.path() / "test_data_set_3/input_0.pb", sets[3].at("X"));
  write_tensor(folder.path() / "test_data_set_3/input_1.pb", sets[3].at("k"));
  write_file(folder.path() / "test_data_set_3/input_0.pb.bak", "no tensor");
  write_file(folder.path() / "test_data_set_3.zip", "no folder");

  Samples samples = samples_of({.samples = {source, {folder.path() / "test_data_set_5"}}});
  REQUIRE(samples.count() == 13);
  for (int64_t number = 0; number < 12; ++number) CHECK((samples.read(number) == sets[number]));
  CHECK((samples.read(12) == sets[5]));
  CHECK(samples.label(11) == "sample 11");
  CHECK_SAYS(samples.label(12), "test_data_set_5");
  CHECK_FALSE(samples_of({.inputs = {{"k", "given"}}, .samples = {source}}).holds("k"));
  CHECK_FALSE(samples_of({.set = {{"k", "1"}}, .samples = {source}}).holds("k"));
}

TEST_CASE("a stack that does not fit is refused with its name and what was expected") {
  const TemporaryFolder folder;
  const auto why_not_as = [&](const std::string& input, const Tensor& stack) {
    std::string message = why_not({.samples = {{write_tensor(folder.path() / "mine.pb", stack), input}}});
    CHECK_SAYS(message, "mine.pb");
    return message;
  };
  for (const Shape& shape : {Shape{}, Shape{4, 3}, Shape{2, 4, 5}, Shape{0, 4, 3}}) {
    CHECK_SAYS(why_not_as("X", normal(shape)), "first axis, each float32[?, 3]");
  }
  CHECK_SAYS(why_not_as("X", cast(normal({2, 4, 3}), Type::int16)), "holds int16, but input 'X' is float32; convert");
  CHECK_SAYS(why_not_as("X", normal({2, 0, 3})), "no elements");
  CHECK_SAYS(why_not_as("x", normal({2, 4, 3})), "inputs are 'X', 'k'");
  CHECK_SAYS(why_not_as("k", int_tensor({1, int64_t{1} << 40}, {2, 1})), "do not fit in int32");
  CHECK_SAYS(why_not_as("X", real_tensor(Type::float64, {1, 2, 3, 4, 5, 1e300}, {2, 1, 3})), "do not fit in float32");
}

TEST_CASE("samples that contradict each other are refused") {
  const TemporaryFolder folder;
  const fs::path x = write_tensor(folder.path() / "x.pb", normal({2, 4, 3}));
  const fs::path k = write_tensor(folder.path() / "k.pb", int_tensor({1, 2, 3}, {3, 1}));
  CHECK_SAYS(why_not({.samples = {{x, "X"}, {k, "k"}}}), "the same number of samples");
  CHECK_SAYS(why_not({.inputs = {{"X", x}}, .samples = {{x, "X"}}}), "both --samples and --input");
  CHECK_SAYS(why_not({.samples = {{x}}}), "as in X=");
  CHECK_SAYS(why_not({.samples = {{folder.path()}}}), "holds no samples");
  CHECK_SAYS(why_not({.samples = {{folder.path() / "absent"}}}), "absent");

  const NamedTensors only_x{{"X", normal({4, 3})}};
  const SampleSource sets = write_samples(folder.path() / "sets", {only_x, only_x});
  CHECK_SAYS(why_not({.samples = {sets, {x, "X"}}}), "and so does another file");
  CHECK_SAYS(why_not({.inputs = {{"X", x}}, .samples = {sets}}), "holds fixed all");
  write_tensor(sets.path / "test_data_set_1/input_1.pb", int32s({1}));
  CHECK_SAYS(why_not({.samples = {sets}}), "test_data_set_1' gives 'X', 'k'");
  write_tensor(sets.path / "test_data_set_1/input_2.pb", int32s({1}));
  CHECK_SAYS(why_not({.samples = {sets}}), "input_2.pb' names no input");
}

}  // namespace
}  // namespace scanify::THIS_TEST_FILE
