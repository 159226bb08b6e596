#include "src/runtime/runtime.hpp"

#include <core/session/onnxruntime_cxx_api.h>

#include "onnx_rewrite/graph/walk.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"
#include "scanify/scanify.hpp"
#include "src/runtime/probe.hpp"

namespace scanify {
namespace {

Ort::Value to_value(const Tensor& tensor) {
  const auto type = static_cast<ONNXTensorElementDataType>(tensor.type());
  Ort::Value value =
      Ort::Value::CreateTensor(Ort::AllocatorWithDefaultOptions(), tensor.shape().data(), tensor.shape().size(), type);
  tensor.bytes().copy(static_cast<char*>(value.GetTensorMutableRawData()), tensor.byte_size());
  return value;
}

/// Equal texts give equal numbers, which a double holds exactly.
Tensor fingerprints_of(Ort::ConstValue texts) {
  const Ort::TensorTypeAndShapeInfo info = texts.GetTensorTypeAndShapeInfo();
  Ints fingerprints;
  for (size_t at = 0; at < info.GetElementCount(); ++at) {
    const size_t hash = std::hash<std::string>()(texts.GetStringTensorElement(at));
    fingerprints.push_back(static_cast<int64_t>(hash >> (64 - std::numeric_limits<double>::digits)));
  }
  return int_tensor(fingerprints, info.GetShape());
}

/// A type that cannot be computed with, such as float8, comes as its bytes.
Tensor to_tensor(Ort::ConstValue value) {
  const Ort::TensorTypeAndShapeInfo info = value.GetTensorTypeAndShapeInfo();
  const auto type = static_cast<Type>(info.GetElementType());
  if (type == Type::string) return fingerprints_of(value);
  const size_t size = ((info.GetElementCount() * bits_of(type)) + 7) / 8;
  std::string bytes(std::string_view(static_cast<const char*>(value.GetTensorRawData()), size));
  return is_computable(type) ? Tensor(type, info.GetShape(), std::move(bytes))
                             : Tensor(Type::uint8, {static_cast<int64_t>(size)}, std::move(bytes));
}

/// A sequence gives its items, and a map its keys and then its values.
void add_tensors_of(const Ort::Value& value, List& list) {
  if (value == nullptr || !value.HasValue()) return;
  if (value.IsTensor()) {
    list.push_back(to_tensor(value.GetConst()));
    return;
  }
  for (int at = 0; std::cmp_less(at, value.GetCount()); ++at) {
    add_tensors_of(value.GetValue(at, Ort::AllocatorWithDefaultOptions()), list);
  }
}

struct ProbeKernel {
  List* list;

  // NOLINTNEXTLINE(readability-identifier-naming): ONNX Runtime's name
  void Compute(OrtKernelContext* handle) const {
    const Ort::KernelContext context(handle);
    list->push_back(to_tensor(context.GetInput(0)));
    context.GetOutput(0, {0});
  }
};

// NOLINTBEGIN(readability-identifier-naming): ONNX Runtime's names
struct ProbeOp : Ort::CustomOpBase<ProbeOp, ProbeKernel> {
  explicit ProbeOp(NamedLists& lists) : lists(&lists) {}

  void* CreateKernel(const OrtApi& /*api*/, const OrtKernelInfo* info) const {
    return new ProbeKernel{&(*lists)[Ort::ConstKernelInfo(info).GetAttribute<std::string>(kProbeListAttribute)]};
  }
  static const char* GetName() { return kProbeOp; }
  static size_t GetInputTypeCount() { return 1; }
  static size_t GetOutputTypeCount() { return 1; }
  static ONNXTensorElementDataType GetInputType(size_t /*index*/) { return ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT; }
  static ONNXTensorElementDataType GetOutputType(size_t /*index*/) { return ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT; }

  NamedLists* lists;
};
// NOLINTEND(readability-identifier-naming)

/// ONNX Runtime wraps a node's failure once for each graph around it, and may name a line of its own source. This keeps
/// the innermost node and the cause.
std::string innermost_failure(std::string message) {
  constexpr std::string_view kWrapping = "Non-zero status code returned while running ";
  constexpr std::string_view kBeforeTheCause = "Status Message: ";
  constexpr std::string_view kAfterAnAssertion = " was false. ";
  if (const size_t last = message.rfind(kWrapping); last != std::string::npos) {
    message.erase(0, last + kWrapping.size());
  }
  const size_t start = message.find(kBeforeTheCause);
  const size_t end = message.find(kAfterAnAssertion, start);
  if (end != std::string::npos && end + kAfterAnAssertion.size() < message.size()) {
    message.erase(start, end + kAfterAnAssertion.size() - start);
  }
  return message;
}

}  // namespace

bool can_verify() { return true; }

struct Runtime::Loaded {
  Ort::Env environment{ORT_LOGGING_LEVEL_FATAL};
  NamedLists probed;
  ProbeOp probe{probed};
  Ort::CustomOpDomain probe_domain{kProbeDomain};
  Ort::Session session{nullptr};
  NameSet inputs;
  std::map<std::string, Ort::Value> carried;  // The key is the input that the next run gets it as.
};

Runtime::Runtime(const std::filesystem::path& model, Optimization optimization) : loaded_(std::make_unique<Loaded>()) {
  try {
    loaded_->environment.DisableTelemetryEvents();
    Ort::SessionOptions options;
    options.SetIntraOpNumThreads(1).SetLogSeverityLevel(ORT_LOGGING_LEVEL_FATAL);
    loaded_->probe_domain.Add(&loaded_->probe);
    options.Add(loaded_->probe_domain);
    if (optimization == Optimization::basic) options.SetGraphOptimizationLevel(ORT_ENABLE_BASIC);
    if (optimization == Optimization::none) options.SetGraphOptimizationLevel(ORT_DISABLE_ALL);
    const Ort::Session& session = loaded_->session = Ort::Session(loaded_->environment, model.c_str(), options);
    for (const std::string& name : session.GetInputNames()) loaded_->inputs.insert(name);
    // One by one, because GetOverridableInitializerNames leaks them.
    const Ort::AllocatorWithDefaultOptions allocator;
    for (size_t at = 0; at < session.GetOverridableInitializerCount(); ++at) {
      loaded_->inputs.insert(session.GetOverridableInitializerNameAllocated(at, allocator).get());
    }
  } catch (const Ort::Exception& error) {
    const std::string_view message = error.what();
    const std::string preamble = fmt::format("Load model from {} failed:", model.string());
    fail("{}", one_line(message.starts_with(preamble) ? message.substr(preamble.size()) : message));
  }
}

Runtime::~Runtime() = default;

NamedLists Runtime::run(const NamedTensors& feeds, const Carried& carried) const {
  try {
    std::vector<const char*> input_names;
    std::vector<Ort::Value> inputs;
    for (const auto& [name, tensor] : feeds) {
      if (!loaded_->inputs.contains(name)) continue;
      input_names.push_back(name.c_str());
      inputs.push_back(to_value(tensor));
    }
    std::map<std::string, Ort::Value> earlier = std::exchange(loaded_->carried, {});
    for (auto& [name, value] : earlier) {
      if (!loaded_->inputs.contains(name)) continue;
      input_names.push_back(name.c_str());
      inputs.push_back(std::move(value));
    }
    const std::vector<std::string> names = loaded_->session.GetOutputNames();
    std::vector<const char*> output_names;
    for (const std::string& name : names) output_names.push_back(name.c_str());
    for (auto& [name, list] : loaded_->probed) list.clear();
    std::vector<Ort::Value> values = loaded_->session.Run(Ort::RunOptions(), input_names.data(), inputs.data(),
                                                          inputs.size(), output_names.data(), output_names.size());
    NamedLists outputs = loaded_->probed;
    for (size_t at = 0; at < names.size(); ++at) {
      if (const auto input = carried.find(names[at]); input != carried.end()) {
        loaded_->carried.emplace(input->second, std::move(values[at]));
      } else if (values[at] == nullptr || !values[at].IsSparseTensor()) {
        add_tensors_of(values[at], outputs[names[at]]);
      }
    }
    return outputs;
  } catch (const Ort::Exception& error) {
    fail("{}", one_line(innermost_failure(error.what())));
  }
}

}  // namespace scanify
