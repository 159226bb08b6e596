// Comparing on the user's own data.

#include <cmath>

#include "onnx_rewrite/system/temporary.hpp"
#include "tests/support/support.hpp"

namespace scanify::THIS_TEST_FILE {
namespace {

using Feeds = std::vector<NamedTensors>;

Feeds sequences(int count, int64_t width) {
  Feeds samples;
  for (int at = 0; at < count; ++at) samples.push_back({{"X", normal({between(2, 9), between(1, 3), width})}});
  return samples;
}

std::string notes_of(const Verification& verification) { return fmt::to_string(fmt::join(verification.notes, "\n")); }

ModelProto computing(const std::string& nodes, const std::string& output = "float[T,N,3] Y") {
  return model_of("g (float[T,N,3] X) => (" + output + ") {" + nodes + "}", {{"most", scalar(Type::float32, 20)}});
}

TEST_CASE("the signal-to-noise ratio is over all samples") {
  if (!has_runtime()) return;
  const TemporaryFolder folder;
  const ModelProto model = plain_layer("GRU");
  const Feeds samples = sequences(12, 3);
  const Converted result =
      checked(model, {.quantize = Quantize::int8, .verify = true, .samples = {write_samples(folder.path(), samples)}});
  SignalAndNoise all;
  std::vector<double> largest;
  for (const NamedTensors& feeds : samples) {
    const Tensor got = run(result.model, feeds).at("Y");
    const Tensor wanted = run(model, feeds).at("Y");
    all.add(got, wanted);
    largest.push_back(difference(got, wanted));
  }
  const Verification found = result.report.verification.value_or(Verification());
  CHECK(found.runs == 12);
  CHECK(found.samples == 12);
  for (const OutputReport& each : {found.outputs.at(0), found.layers.at(0)}) {
    CHECK(each.snr_db.value_or(0) == doctest::Approx(all.decibels()).epsilon(1e-4));
    CHECK(each.worst_sample == std::ranges::max_element(largest) - largest.begin());
    CHECK_FALSE((each.agreement || each.fed_back_snr_db));
  }
}

TEST_CASE("a fault in one sample of many fails and names the sample") {
  if (!has_runtime()) return;
  const TemporaryFolder folder;
  Feeds samples = sequences(20, 3);
  const auto compare_on = [&](const ModelProto& second) {
    return compared(computing("Y = Neg (X)"), second, {.samples = {write_samples(folder.path(), samples)}});
  };
  const ModelProto clipped = computing("m = Min (X, most) Y = Neg (m)");
  const Verification equal = compare_on(clipped);
  CHECK(equal.passed);
  CHECK_FALSE((equal.outputs.at(0).snr_db || equal.outputs.at(0).worst_sample));

  samples[17].at("X") = normal({8, 3, 3}, 100);
  const Verification found = compare_on(clipped);
  CHECK_SAYS(found.failure, "on sample 17 (X[8, 3, 3])");
  CHECK(found.outputs.at(0).worst_sample == 17);
  CHECK(compare_on(computing("Y = Sqrt (X)")).outputs.at(0).snr_db == -999);

  samples[4].at("X") = scalar(Type::float32, NAN).broadcast({2, 2, 3});
  CHECK_SAYS(notes_of(compare_on(clipped)), "sample 4 is the first to hold NaN");
}

TEST_CASE("a class index gets the share that agrees") {
  if (!has_runtime()) return;
  const TemporaryFolder folder;
  const auto picking = [](const std::string& scores) {
    return computing(scores + " Y = ArgMax <axis = 2, keepdims = 0> (s)", "int64[T,N] Y");
  };
  Feeds samples(10, {{"X", real_tensor(Type::float32, {1, 2, 0, 3, 1, 2}, {2, 1, 3})}});
  samples[3].at("X") = real_tensor(Type::float32, {-9, 2, 0, 3, 1, 2}, {2, 1, 3});
  samples[6].at("X") = real_tensor(Type::float32, {-9, 2, 0, 3, -9, 2}, {2, 1, 3});
  const Verification found = compared(picking("s = Identity (X)"), picking("s = Abs (X)"),
                                      {.samples = {write_samples(folder.path(), samples)}});
  CHECK_FALSE(found.passed);
  CHECK(found.outputs.at(0).agreement.value_or(0) == doctest::Approx(17.0 / 20));
  CHECK(found.outputs.at(0).worst_sample == 6);
}

TEST_CASE("a layer's rounding excuses no class that flips in most samples") {
  if (!has_runtime()) return;
  const TemporaryFolder folder;
  // The class is a far digit of the layer's output.
  const ModelProto model = model_of(R"(g (float[1,1,3] X) => (int64[1,1,1,1] Y) {
    y = RNN <hidden_size = 1> (X, W, R, B) scaled = Mul (y, large) Y = Cast <to = 7> (scaled) })",
                                    weights("RNN", 3, 1,
                                            {{"large", scalar(Type::float32, 1e6)},
                                             {"W", normal({1, 1, 3}, 0.1)},
                                             {"B", real_tensor(Type::float32, {0.5, 0.3}, {1, 2})}}));
  const Verification found =
      compared(model, checked(model, {.quantize = Quantize::int8}).model,
               {.samples = {{write_tensor(folder.path() / "x.pb", normal({40, 1, 1, 3})), "X"}}});
  CHECK(found.layers.at(0).mismatch.empty());
  CHECK_SAYS(found.failure, " of 40 elements");
}

TEST_CASE("an input with no samples is made up to fit each one or held fixed") {
  if (!has_runtime()) return;
  const TemporaryFolder folder;
  const ModelProto model = model_of(R"(g (float[T,N,3] X, int32[N] lengths, float[1] gain) => (float[T,1,N,4] Y) {
    y = GRU <hidden_size = 4> (X, W, R, B, lengths) Y = Mul (y, gain) })",
                                    weights("GRU", 3, 4));
  const Tensor gain = normal({1});
  const Verification found = verified(model, {.inputs = {{"gain", write_tensor(folder.path() / "gain.pb", gain)}},
                                              .save_samples = folder.path() / "saved",
                                              .samples = {write_samples(folder.path(), sequences(70, 3))}});
  CHECK(found.runs == 70);
  CHECK(notes_of(found) == "these inputs have no samples, and were made up: 'lengths'");

  CHECK(files_in(folder.path() / "saved").size() == 70);
  TensorProto saved;
  REQUIRE(saved.ParseFromString(read_file(folder.path() / "saved/test_data_set_69/input_2.pb")));
  CHECK(difference(from_proto(saved), gain) == 0);
  CHECK(verified(model, {.samples = {{folder.path() / "saved"}}}).notes.empty());
  CHECK_SAYS(refusal(model, {.save_samples = folder.path() / "saved/.", .samples = {{folder.path() / "saved"}}}),
             "would replace the samples");
}

TEST_CASE("a sample that the original does not run on is no pass") {
  if (!has_runtime()) return;
  const TemporaryFolder folder;
  const ModelProto model =
      model_of("g (int64[1] k) => (float[1] Y) { Y = Gather (table, k) }", {{"table", normal({5})}});
  const SampleSource source{write_tensor(folder.path() / "k.pb", int_tensor({0, 4, 5, 1}, {4, 1})), "k"};
  CHECK_SAYS(compared(model, model, {.samples = {source}}).failure, "does not run on sample 2");
}

TEST_CASE("saved samples of a model with states can be read again") {
  if (!has_runtime()) return;
  for (Options options : {Options{.expose_state = std::vector<std::string>()}, Options{.stream = {"T"}}}) {
    const TemporaryFolder folder;
    const ModelProto model = plain_layer("LSTM");
    options.save_samples = folder.path();
    const int runs = verified(model, options).runs;
    options.save_samples.reset();
    options.samples = {{folder.path()}};
    const Verification again = verified(model, options);
    CHECK(again.runs == runs);
    CHECK(again.pieces_agree == true);
    CHECK_SAYS(notes_of(again), "their samples were not used");
  }
}

TEST_CASE("the noisiest layer is named also for a streamed model") {
  if (!has_runtime()) return;
  const TemporaryFolder folder;
  NamedTensors constants = weights("GRU", 8, 8, {{"one", int_list({1})}});
  // One weight of each column, on an input that is always zero, leaves the others few levels.
  constants.emplace("coarse", concat({normal({1, 24, 8}), scalar(Type::float32, 12).broadcast({1, 24, 1})}, 2));
  constants.emplace("pads", int_list({0, 0, 0, 0, 0, 1}));
  const ModelProto model = model_of(R"(g (float[T,N,8] X) => (float[T,1,N,8] Y) {
    a = GRU <hidden_size = 8> (X, W, R, B) s = Squeeze (a, one) p = Pad (s, pads)
    Y = GRU <hidden_size = 8> (p, coarse, R, B) })",
                                    constants);
  for (const std::vector<std::string>& stream : {std::vector<std::string>(), {"T"}}) {
    const Verification found = verified(model, {.quantize = Quantize::int8,
                                                .tolerance = 1,
                                                .stream = stream,
                                                .samples = {write_samples(folder.path(), sequences(1, 8))}});
    CHECK(found.layers.size() == 2);
    CHECK_SAYS(notes_of(found), "--keep 'Y'");
    CHECK_SAYS(notes_of(found), "measured, but not judged");
  }
}

TEST_CASE("a streamed layer is measured as its chunks run") {
  if (!has_runtime()) return;
  const TemporaryFolder folder;
  const ModelProto model =
      model_of("g (float[T,N,3] X) => (float[T,1,N,4] Y) { y = GRU <hidden_size = 4> (X, W, R, B) Y = Neg (y) }",
               weights("GRU", 3, 4));
  // In a whole sequence, the loud step would set the scale of all.
  const Tensor x = concat({normal({1, 2, 3}, 100), normal({12, 2, 3})}, 0);
  for (const int64_t chunk : {1, 2}) {
    const Verification found = verified(model, {.quantize = Quantize::int8,
                                                .dims = {{"T", chunk}},
                                                .tolerance = 9,
                                                .stream = {"T"},
                                                .samples = {write_samples(folder.path(), {{{"X", x}}})}});
    CHECK(found.layers.at(0).snr_db.value_or(0) ==
          doctest::Approx(found.outputs.at(0).snr_db.value_or(0)).epsilon(chunk == 1 ? 1e-4 : 0.1));
  }
}

TEST_CASE("a comparison that fails on 8 bits names a tolerance that passes") {
  if (!has_runtime()) return;
  const TemporaryFolder folder;
  Options options{.quantize = Quantize::int8,
                  .verify = true,
                  .tolerance = 1e-5,
                  .samples = {write_samples(folder.path(), sequences(5, 3))}};
  const ModelProto model = plain_layer("GRU");
  try {
    convert(bytes_of(model), options);
    FAIL("it passed");
  } catch (const VerificationError& error) {
    const std::string notes = notes_of(error.report().verification.value_or(Verification()));
    options.tolerance = std::stod(notes.substr(notes.rfind(' ')));
  }
  CHECK(verified(model, options).passed);
  options.tolerance = options.tolerance.value_or(0) * 0.85;
  CHECK_SAYS(refusal(model, options), "instead of");
}

TEST_CASE("samples of calls in turn show the error that builds up in the states") {
  if (!has_runtime()) return;
  const TemporaryFolder folder;
  const ModelProto model = model_of(
      "g (float[1,1,3] X, float[1,1,4] h) => (float[1,1,4] h2) { _, h2 = GRU <hidden_size = 4> (X, W, R, B, _, h) }",
      weights("GRU", 3, 4));
  const ModelProto int8 = checked(model, {.quantize = Quantize::int8}).model;
  Feeds calls;
  SignalAndNoise in_use;
  Tensor exact = normal({1, 1, 4});
  Tensor own = exact;
  for (int at = 0; at < 10; ++at) {
    const Tensor x = normal({1, 1, 3});
    exact = run(model, calls.emplace_back(NamedTensors{{"X", x}, {"h", exact}})).at("h2");
    own = run(int8, {{"X", x}, {"h", own}}).at("h2");
    in_use.add(own, exact);
  }
  const auto fed_back = [&] {
    return compared(model, int8, {.samples = {write_samples(folder.path(), calls)}}).outputs.at(0).fed_back_snr_db;
  };
  CHECK(fed_back().value_or(0) == doctest::Approx(in_use.decibels()).epsilon(1e-4));
  // Out of order, but for two neighbours.
  std::reverse(calls.begin() + 2, calls.end());
  CHECK_FALSE(fed_back());
}

TEST_CASE("a long run tells how far it is") {
  if (!has_runtime()) return;
  const TemporaryFolder folder;
  std::map<std::string, double> furthest;
  verified(plain_layer("RNN"),
           {.quantize = Quantize::int8,
            .tolerance = 1,
            .progress = [&](std::string_view stage, double done) { furthest[std::string(stage)] = done; },
            .samples = {write_samples(folder.path(), sequences(8, 3))}});
  for (const char* stage : {"calibrating", "comparing the outputs", "comparing the layers"}) {
    CHECK(furthest[stage] == 0.875);
  }
}

}  // namespace
}  // namespace scanify::THIS_TEST_FILE
