#include <sys/resource.h>

#include <csignal>

#include "onnx_rewrite/file/load.hpp"
#include "onnx_rewrite/file/save.hpp"
#include "onnx_rewrite/system/temporary.hpp"
#include "tests/support/support.hpp"

namespace scanify::THIS_TEST_FILE {
namespace {

namespace fs = std::filesystem;

/// A model with a data file for each weight, in a folder of its own.
struct Stored {
  explicit Stored(const std::string& prefix = "") {
    fs::create_directory(folder);
    ModelProto header = model;
    for (TensorProto& tensor : *header.mutable_graph()->mutable_initializer()) {
      write_file(folder / tensor.name(), "pad" + tensor.raw_data());
      tensor.clear_raw_data();
      tensor.set_data_location(TensorProto::EXTERNAL);
      for (const auto& [key, value] :
           std::map<std::string, std::string>{{"location", prefix + tensor.name()}, {"offset", "3"}}) {
        auto& entry = *tensor.add_external_data();
        entry.set_key(key);
        entry.set_value(value);
      }
    }
    write_file(path, header.SerializeAsString());
  }

  void check_converted(const fs::path& result) const {
    const Model loaded = load_model(result);
    CHECK(count(loaded.proto, "Scan") == 1);
    const NamedTensors feeds{{"X", normal({5, 2, 32})}};
    if (has_runtime()) check_close(tensors_in(Runtime(result, Optimization::all).run(feeds)), run(model, feeds));
  }

  ModelProto model = model_of("g (float[T,N,32] X) => (float[T,1,N,32] Y) { Y = GRU <hidden_size = 32> (X, W, R, B) }",
                              weights("GRU", 32, 32));
  TemporaryFolder root;
  fs::path folder = root.path() / "in";
  fs::path path = folder / "model.onnx";
};

/// Stands in for a full disk.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit limit{bytes, before_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  FileSizeLimit(const FileSizeLimit&) = delete;
  FileSizeLimit& operator=(const FileSizeLimit&) = delete;
  ~FileSizeLimit() {
    setrlimit(RLIMIT_FSIZE, &before_);
    static_cast<void>(std::signal(SIGXFSZ, handler_));
  }

 private:
  rlimit before_{};
  void (*handler_)(int);
};

TEST_CASE("loading and saving changes no byte") {
  for (const char* name : {"lstm_stacked.onnx", "gru_dynamo.onnx", "lstm_projected_loop.onnx"}) {
    CHECK((serialize_model(load_model(test_model(name))) == read_file(test_model(name))));
  }
}

TEST_CASE_FIXTURE(Stored, "a result with external data stands alone") {
  const Report report = convert_file(path, root.path() / "out.onnx");
  fs::remove_all(folder);
  REQUIRE(report.files.size() == 2);
  for (const FileReport& file : report.files) CHECK(fs::file_size(file.path) == file.bytes);
  check_converted(root.path() / "out.onnx");
}

TEST_CASE_FIXTURE(Stored, "converting in place leaves the old data to other models") {
  fs::copy(path, folder / "twin.onnx");
  convert_file(path, path);
  check_converted(path);
  convert_file(folder / "twin.onnx", folder / "twin.onnx");
  check_converted(folder / "twin.onnx");
  CHECK_THROWS_WITH(convert_file(path, load_model(path).data_files.at(0)),
                    doctest::Contains("holds the input's weights"));
}

TEST_CASE_FIXTURE(Stored, "new weights never take the name of old ones") {
  const fs::path out = root.path() / "out.onnx";
  const fs::path data = convert_file(path, out).files.at(1).path;
  CHECK(convert_file(path, out).files.at(1).path == data);
  CHECK(convert_file(Stored().path, out).files.at(1).path != data);
  CHECK(fs::exists(data));
}

TEST_CASE_FIXTURE(Stored, "a cache of symbolic links converts and its blobs stay as they are") {
  const fs::path snapshot = root.path() / "snapshot";
  fs::create_directory(snapshot);
  for (const std::string& name : files_in(folder)) fs::create_symlink(folder / name, snapshot / name);
  const std::string before = read_file(path);
  convert_file(snapshot / "model.onnx", snapshot / "model.onnx");
  check_converted(snapshot / "model.onnx");
  CHECK((read_file(path) == before));
}

TEST_CASE_FIXTURE(Stored, "a runtime that reads no external data gets one file") {
  const fs::path result = root.path() / "out.onnx";
  CHECK(convert_file(path, result, {.to = Form::scan, .target = "tract"}).files.size() == 1);
  fs::remove_all(folder);
  CHECK(files_in(root.path()) == std::vector<std::string>{"out.onnx"});
  check_converted(result);
}

TEST_CASE_FIXTURE(Stored, "a result too large for protobuf gets external data") {
  const fs::path out = root.path() / "out.onnx";
  const std::vector<SavedFile> files =
      save_model(parse_model(convert(bytes_of(model)).model.data), out, {.max_model_bytes = 10'000});
  REQUIRE(files.size() == 2);
  CHECK(files[0].bytes < 10'000);
  check_converted(out);
}

TEST_CASE_FIXTURE(Stored, "a failed write leaves the earlier result and nothing else") {
  const fs::path out = root.path() / "out.onnx";
  convert_file(path, out);
  const std::vector<std::string> before = files_in(root.path());
  const Stored other;
  {
    const FileSizeLimit limit(10'000);
    CHECK_THROWS_WITH(convert_file(other.path, out), doctest::Contains("cannot write"));
    CHECK_THROWS_WITH(convert_file(bytes_of(other.model), out), doctest::Contains("cannot write"));
  }
  CHECK(files_in(root.path()) == before);
  check_converted(out);
}

TEST_CASE_FIXTURE(Stored, "external data that cannot be read is refused with the cause") {
  CHECK_SAYS(refusal(Stored("../in/").path), "outside the model's folder");
  CHECK_SAYS(refusal(Stored(folder.string() + "/").path), "outside the model's folder");
  CHECK_SAYS(refusal(Bytes{read_file(path)}), "give the model's path");
  fs::resize_file(folder / "R", 100);
  CHECK_SAYS(refusal(path), "'R' is cut short");
  write_file(folder / "R", "version https://git-lfs.github.com/spec/v1\n");
  CHECK_SAYS(refusal(path), "git lfs pull");
  fs::remove(folder / "R");
  CHECK_SAYS(refusal(path), "R' is missing");
}

TEST_CASE_FIXTURE(Stored, "a file that is no model is refused with the cause") {
  CHECK_SAYS(refusal(folder), "is a folder");
  CHECK_SAYS(refusal(folder / "absent.onnx"), "absent.onnx");
  CHECK_SAYS(refusal(write_file(path, "")), "is empty");
  CHECK_SAYS(refusal(write_file(path, "version https://git-lfs.github.com/spec/v1\n")), "Git LFS pointer");
  CHECK_SAYS(refusal(write_file(path, "<!DOCTYPE html>")), "not an ONNX model");
  model.mutable_graph()->mutable_initializer(1)->set_dims(2, 31);
  CHECK_SAYS(refusal(model), "tensor 'R' holds 12288 bytes");
}

TEST_CASE_FIXTURE(Stored, "another format is named") {
  using namespace std::string_literals;
  for (const auto& [bytes, cause] :
       std::map<std::string, std::string>{{"\x1f\x8b\x08 and so on", "gzip"},
                                          {"\x14\0\0\0ORTM and so on"s, "ORT format"},
                                          {"\xef\xbb\xbf{\r\n  \"ir_version\": \"8\"}", "written as JSON"},
                                          {"<\n  ir_version: 8,\n  opset_import: [\"\" : 17]\n>", "written as text"},
                                          {"ir_version: 8\ngraph {", "written as text"}}) {
    CHECK_SAYS(refusal(write_file(path, bytes)), cause);
  }
}

TEST_CASE("a data location may be written with backslashes") {
  const Stored stored("weights\\");
  fs::create_directory(stored.folder / "weights");
  for (const char* name : {"W", "R", "B"}) fs::rename(stored.folder / name, stored.folder / "weights" / name);
  convert_file(stored.path, stored.root.path() / "out.onnx");
  stored.check_converted(stored.root.path() / "out.onnx");
  CHECK_SAYS(refusal(Stored("..\\in\\").path), "outside the model's folder");
}

TEST_CASE("a model that is cut short anywhere is refused") {
  const std::string bytes = plain_layer("RNN").SerializeAsString();
  for (size_t size = 1; size < bytes.size(); ++size) CHECK_SAYS(refusal(Bytes{bytes.substr(0, size)}), "export");
}

}  // namespace
}  // namespace scanify::THIS_TEST_FILE
