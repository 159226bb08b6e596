#pragma once

#include <onnx/onnx_pb.h>

namespace onnx_rewrite {

using onnx::AttributeProto;
using onnx::FunctionProto;
using onnx::GraphProto;
using onnx::ModelProto;
using onnx::NodeProto;
using onnx::TensorProto;
using onnx::ValueInfoProto;

template <class Message>
using Repeated = google::protobuf::RepeatedPtrField<Message>;
using Nodes = Repeated<NodeProto>;

/// Keeps the order of what stays, and calls `should_remove` once for each element, in order.
template <class Message, class Predicate>
void remove_where(Repeated<Message>& items, Predicate should_remove) {
  int kept = 0;
  for (int index = 0; index < items.size(); ++index) {
    if (!should_remove(items.Get(index))) items.SwapElements(kept++, index);
  }
  items.DeleteSubrange(kept, items.size() - kept);
}

}  // namespace onnx_rewrite
