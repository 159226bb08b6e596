#include "src/pipeline/selection.hpp"

#include "onnx_rewrite/graph/node.hpp"

namespace scanify {

Selection::Selection(std::string flag, const std::vector<std::string>& names, const Inlined& inlined)
    : flag_(std::move(flag)), names_(names.begin(), names.end()), unmatched_(names_), inlined_(inlined) {
  for (const char* op_type : {"RNN", "GRU", "LSTM", "DynamicQuantizeLSTM", "Loop", "Scan"}) unmatched_.erase(op_type);
}

bool Selection::contains(const NodeProto& node) {
  const std::string label = label_of(node);
  labels_seen_.insert(label);
  const auto origin = inlined_.origins.find(label);
  bool found = false;
  for (const std::string& name :
       {node.op_type(), label, origin != inlined_.origins.end() ? origin->second.label : label}) {
    found = found || names_.contains(name);
    unmatched_.erase(name);
  }
  return found;
}

void Selection::require_all_found() const {
  if (unmatched_.empty()) return;
  const std::string choices = labels_seen_.empty() ? "none" : quote_some({labels_seen_.begin(), labels_seen_.end()});
  fail("{} names {}, which is no recurrent operator or node; the model has {}", flag_, quote(*unmatched_.begin()),
       choices);
}

}  // namespace scanify
