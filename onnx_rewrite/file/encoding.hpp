#pragma once

#include <functional>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "onnx_rewrite/model.hpp"

namespace onnx_rewrite {

using Sink = std::function<void(std::string_view)>;

/// What a file will hold: literal bytes, and tensors that are read only as it is written.
class Encoding {
 public:
  void add(std::string bytes);
  void add(const Tensor& tensor);
  void add(Encoding other);
  /// Adds bytes without copying them. They must lie in the string that `keep` is given.
  void add_view(std::string_view bytes);
  void keep(std::unique_ptr<const std::string> viewed) { viewed_ = std::move(viewed); }
  int64_t size() const { return size_; }
  void stream(const Sink& sink) const;

 private:
  std::vector<std::variant<std::string, std::string_view, Tensor>> parts_;
  std::unique_ptr<const std::string> viewed_;
  int64_t size_ = 0;
};

/// The model as protobuf would serialize it, with every payload back inside its tensor.
Encoding encode(const Model& model);

/// Drops the tensor's reference to a payload, and to the data file that the payload came from.
void forget_location(TensorProto& tensor);

}  // namespace onnx_rewrite
