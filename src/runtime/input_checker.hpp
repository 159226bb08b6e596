#pragma once

#include <filesystem>

#include "onnx_rewrite/graph/walk.hpp"
#include "src/runtime/model_profile.hpp"

namespace scanify {

/// Checks what the user gives for the inputs of two models. Every failure names the file.
class InputChecker {
 public:
  /// `set` holds the inputs that have a default only because of --set.
  InputChecker(const ModelProfile& expected, const ModelProfile& actual, const std::map<std::string, std::string>& set);

  /// The tensor in the input's type. Fails unless either model has that input, and it fits all that do.
  Tensor fitted(const std::string& input, const Tensor& tensor, const std::filesystem::path& file) const;
  /// Checks many values of the input that lie along a first axis, without reading them.
  void require_samples_of(const std::string& input, const Tensor& stack, const std::filesystem::path& file) const;
  bool has_rank(const std::string& input, int64_t rank) const;
  const std::vector<std::string>& names() const { return names_; }
  /// The one input that still needs a value. It is empty if there are more, or none.
  std::string sole_input_besides(const NameSet& given) const;
  /// The input that ONNX's test data means by this number.
  const std::string& input_number(size_t number, const std::filesystem::path& file) const;

 private:
  const std::vector<Fact>& facts_of(const std::string& input, const std::filesystem::path& file) const;

  std::map<std::string, std::vector<Fact>> facts_;
  std::vector<std::string> names_;     // These are the first model's inputs.
  std::vector<std::string> required_;  // These have no default.
};

}  // namespace scanify
