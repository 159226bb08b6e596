#pragma once

#include <nlohmann/json.hpp>
#include <sstream>

#include "onnx_rewrite/system/temporary.hpp"
#include "src/cli/run.hpp"
#include "tests/support/support.hpp"

namespace scanify {

/// Runs the command line in this process, with a folder of its own.
struct Shell {
  int operator()(const std::vector<std::string>& words) {
    std::ostringstream printed;
    std::ostringstream complaints;
    const int status = run_command_line(words, {printed, complaints});
    out = printed.str();
    err = complaints.str();
    return status;
  }

  std::string saved(const ModelProto& model, const std::string& name = "in.onnx") const {
    return write_file(folder.path() / name, model.SerializeAsString());
  }
  nlohmann::json read_report() const { return nlohmann::json::parse(read_file(report)); }

  TemporaryFolder folder;
  std::string result = folder.path() / "out.onnx";
  std::string report = folder.path() / "report.json";
  std::string stacked = test_model("lstm_stacked.onnx");
  std::string out;
  std::string err;
};

}  // namespace scanify
