#include "onnx_rewrite/editor.hpp"

#include <algorithm>

#include "onnx_rewrite/graph/order.hpp"

namespace onnx_rewrite {
namespace {

int64_t folding_budget(const Model& model) {
  auto stored = static_cast<int64_t>(model.proto.ByteSizeLong());
  for (const Payload& payload : model.payloads) stored += payload.data.byte_size();
  return std::min((int64_t{64} << 20) + (4 * stored), int64_t{2} << 30);
}

}  // namespace

Editor::Editor(Model& model, int deepest)
    : model_(model), names_(model.proto), pruner_(graph()), constants_(names_), folding_budget_(folding_budget(model)) {
  sort_nodes(graph(), deepest);
}

bool Editor::reserve_folding_bytes(int64_t bytes) {
  constexpr int64_t kFreeBytes = 4096;  // About what a node and its facts take anyway.
  if (bytes <= kFreeBytes) return true;
  if (bytes > folding_bytes_left_) return false;
  folding_bytes_left_ -= bytes;
  return true;
}

void Editor::renew_budgets() {
  folding_bytes_left_ = folding_budget_;
  function_nodes_left_ = kMaxAddedNodes;
}

bool Editor::reserve_function_nodes(int64_t count) {
  function_nodes_left_ -= count;
  return function_nodes_left_ >= 0;
}

void Editor::prune() { pruner_.prune(graph()); }

void Editor::spare_nothing() {
  if (pruner_.spare_nothing()) prune();
}

void Editor::finish() {
  prune();
  constants_.place(model_);
}

Model Editor::snapshot() const {
  Model copy = model_;
  constants_.place_in_copy(copy);
  return copy;
}

}  // namespace onnx_rewrite
