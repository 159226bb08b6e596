#include "src/runtime/session.hpp"

#include "onnx_rewrite/file/save.hpp"
#include "onnx_rewrite/graph/walk.hpp"
#include "onnx_rewrite/tensor/tensor_proto.hpp"

#include <algorithm>

namespace scanify {
namespace {

constexpr std::chrono::seconds kLeastPatience{10};
constexpr int kPatienceInLongestRuns = 20;

bool has_loop(const ModelProto& model) {
  return has_op(model.graph().node(), "Loop") ||
         std::ranges::any_of(model.functions(),
                             [](const FunctionProto& function) { return has_op(function.node(), "Loop"); });
}

/// The names, types and shapes go as one message, with the bytes of small tensors. Each other tensor's bytes follow as
/// a message of their own, since they may pass 2 GiB.
void send_lists(const Channel& channel, const NamedLists& lists) {
  NodeProto index;
  std::vector<Tensor> large;
  for (const auto& [name, list] : lists) {
    AttributeProto& entry = *index.add_attribute();
    entry.set_name(name);
    for (const Tensor& tensor : list) {
      TensorProto& header = *entry.add_tensors() = header_of(tensor);
      if (tensor.byte_size() < kLargeTensorBytes) {
        header.set_raw_data(tensor.bytes());
      } else {
        large.push_back(tensor);
      }
    }
  }
  channel.send(index.SerializeAsString());
  for (const Tensor& tensor : large) channel.send(tensor.bytes());
}

NamedLists receive_lists(const Channel& channel) {
  NodeProto index;
  if (!index.ParseFromString(channel.receive())) throw Disconnected();
  NamedLists lists;
  for (const AttributeProto& entry : index.attribute()) {
    List& list = lists.try_emplace(lists.end(), entry.name())->second;
    for (const TensorProto& header : entry.tensors()) {
      list.emplace_back(type_of(header), shape_of(header),
                        header.has_raw_data() ? header.raw_data() : channel.receive());
    }
  }
  return lists;
}

void send_carried(const Channel& channel, const Carried& carried) {
  NodeProto pairs;
  for (const auto& [output, input] : carried) {
    pairs.add_output(output);
    pairs.add_input(input);
  }
  channel.send(pairs.SerializeAsString());
}

Carried receive_carried(const Channel& channel) {
  NodeProto pairs;
  if (!pairs.ParseFromString(channel.receive())) throw Disconnected();
  Carried carried;
  for (int at = 0; at < pairs.output_size(); ++at) carried[pairs.output(at)] = pairs.input(at);
  return carried;
}

/// Sends an empty message and the outputs, or else the reason for having none.
template <class Work>
void answer(const Channel& channel, Work work) {
  try {
    const NamedLists outputs = work();
    channel.send("");
    send_lists(channel, outputs);
  } catch (const std::exception& error) {
    channel.send(*error.what() != '\0' ? error.what() : "it gave no reason");
  }
}

[[noreturn]] void serve(const Channel& channel, const std::filesystem::path& model, Optimization optimization) {
  std::unique_ptr<Runtime> runtime;
  answer(channel, [&] {
    runtime = std::make_unique<Runtime>(model, optimization);
    return NamedLists();
  });
  while (true) {
    const NamedTensors feeds = tensors_in(receive_lists(channel));
    const Carried carried = receive_carried(channel);
    answer(channel, [&] { return runtime->run(feeds, carried); });
  }
}

}  // namespace

Session::Session(const Model& model, Optimization optimization)
    : optimization_(optimization), has_loop_(has_loop(model.proto)) {
  const auto list_as_temporary = [&](const std::vector<SavedFile>& files) {
    for (const SavedFile& file : files) files_.emplace_back(file.path);
  };
  save_model(model, folder_.path() / "model.onnx", {.before_commit = list_as_temporary});
  start();
}

void Session::start() {
  const std::filesystem::path model = files_.front().path();
  process_ = std::make_unique<ChildProcess>([&](const Channel& channel) { serve(channel, model, optimization_); });
  try {
    exchange(std::nullopt, {}, false);
  } catch (const InputError&) {
    process_.reset();
    throw;
  }
}

NamedLists Session::run(const NamedTensors& feeds, const Carried& carried, bool may_give_up) {
  if (!process_) start();
  const auto started = std::chrono::steady_clock::now();
  NamedLists outputs = exchange(feeds, carried, may_give_up);
  longest_run_ =
      std::max(longest_run_, std::chrono::ceil<std::chrono::milliseconds>(std::chrono::steady_clock::now() - started));
  return outputs;
}

/// With no feeds, it only waits for the model to load.
NamedLists Session::exchange(const std::optional<NamedTensors>& feeds, const Carried& carried, bool may_give_up) {
  const Channel channel = process_->channel();
  try {
    if (feeds) {
      NamedLists lists;
      for (const auto& [name, tensor] : *feeds) lists[name] = {tensor};
      send_lists(channel, lists);
      send_carried(channel, carried);
    }
    const std::chrono::milliseconds patience = kLeastPatience + (kPatienceInLongestRuns * longest_run_);
    if (may_give_up && !channel.wait(patience)) {
      process_.reset();
      throw EndlessRun(fmt::format("it was still running after {} s, so a Loop may never end on these values",
                                   std::chrono::floor<std::chrono::seconds>(patience).count()));
    }
    if (const std::string reason = channel.receive(); !reason.empty()) fail("{}", reason);
    return receive_lists(channel);
  } catch (const Disconnected&) {
    const std::string cause = process_->end();
    process_.reset();
    fail("ONNX Runtime crashed ({})", cause);
  }
}

}  // namespace scanify
