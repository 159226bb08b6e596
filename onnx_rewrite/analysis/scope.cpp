#include "onnx_rewrite/analysis/scope.hpp"

#include <algorithm>

#include "onnx_rewrite/analysis/fold.hpp"
#include "onnx_rewrite/analysis/infer.hpp"
#include "onnx_rewrite/tensor/tensor_proto.hpp"

namespace onnx_rewrite {

Scope::Scope(Editor& editor, Trust trust) : editor_(editor), trust_(trust) {
  editor.renew_budgets();
  index(editor.graph());
  std::unordered_map<std::string, Size> symbols;
  for (const ValueInfoProto& input : editor.graph().input()) {
    Fact fact = declared_fact(input);
    for (int axis = 0; trust.dimension_names && fact.shape && axis < fact.rank(); ++axis) {
      const std::string& name = input.type().tensor_type().shape().dim(axis).dim_param();
      if (names_a_size(name)) (*fact.shape)[axis] = symbols.try_emplace(name, new_symbol()).first->second;
    }
    assume(input.name(), fact);
  }
}

Scope::Scope(Scope& outer, const GraphProto& graph, const std::vector<Fact>& inputs) : Scope(&outer) {
  index(graph);
  for (int at = 0; at < graph.input_size(); ++at) {
    assume(graph.input(at).name(), at < std::ssize(inputs) ? inputs[at] : Fact());
  }
}

Scope::Scope(Scope* outer) : editor_(outer->editor_), trust_(outer->trust_), outer_(outer), depth_(outer->depth_ + 1) {}

void Scope::index(const GraphProto& graph) {
  for (const TensorProto& tensor : graph.initializer()) define(tensor.name()).initializer = &tensor;
  for (const auto& sparse : graph.sparse_initializer()) {
    define(sparse.values().name()).fact = with_gaps_filled(fact_of(sparse), "");
  }
  for (const NodeProto& node : graph.node()) learn(node);
  for (const auto* infos : {&graph.value_info(), &graph.output(), &graph.input()}) {
    for (const ValueInfoProto& info : *infos) declared_[info.name()] = &info;
  }
}

Scope::Entry& Scope::define(const std::string& name) {
  Entry& entry = entries_[name];
  entry.scope = this;
  return entry;
}

void Scope::learn(const NodeProto& node) {
  for (const std::string& output : node.output()) {
    if (!output.empty()) define(output).producer = &node;
  }
}

void Scope::assume(const std::string& name, const Fact& fact) {
  Entry& entry = define(name);
  entry.is_input = true;
  entry.fact = with_gaps_filled(fact, name);
}

Scope::Entry* Scope::find(const std::string& name) {
  for (Scope* scope = this; scope != nullptr && !name.empty(); scope = scope->outer_) {
    if (const auto found = scope->entries_.find(name); found != scope->entries_.end()) return &found->second;
  }
  return nullptr;
}

/// Fills `slot` for what `wanted` is computed from, and then for itself. It does not recurse, since a long chain of
/// nodes would overflow the stack.
template <class Slot, class Needs, class Compute>
void Scope::resolve(Entry& wanted, Slot Entry::* slot, Needs needs, Compute compute) {
  for (std::vector<Entry*> pending{&wanted}; !pending.empty();) {
    if (pending.back()->*slot) {
      pending.pop_back();
      continue;
    }
    const NodeProto& node = *pending.back()->producer;
    const size_t waiting = pending.size();
    for (const std::string& name : needs(node)) {
      Entry* entry = find(name);  // NOLINT(misc-const-correctness): its slot is filled from `pending`
      if (entry != nullptr && entry->scope == this && entry->producer != nullptr && !(entry->*slot)) {
        pending.push_back(entry);
      }
    }
    if (pending.size() > waiting) continue;
    auto results = compute(node);
    results.resize(node.output_size());
    for (int at = 0; at < node.output_size(); ++at) {
      Entry* entry = find(node.output(at));
      if (entry != nullptr && !(entry->*slot)) (entry->*slot).emplace(std::move(results[at]));
    }
  }
}

std::vector<std::optional<Tensor>> Scope::folded_outputs(const NodeProto& node) {
  if (!is_foldable(node)) return {};
  Operands operands;
  for (const std::string& input : node.input()) {
    if (!operands.emplace_back(constant(input)) && !input.empty()) return {};
  }
  const std::vector<Tensor> results = fold(node, operands, editor_).value_or(std::vector<Tensor>());
  return {results.begin(), results.end()};
}

std::optional<Tensor> Scope::constant(const std::string& name) {
  if (const Tensor* pooled = editor_.constants().find(name)) return *pooled;
  Entry* entry = find(name);
  if (entry == nullptr || entry->is_input) return std::nullopt;
  if (entry->producer != nullptr) {
    Scope& home = *entry->scope;
    home.resolve(
        *entry, &Entry::constant,
        [](const NodeProto& node) { return is_foldable(node) ? reads(node) : std::vector<std::string>(); },
        [&](const NodeProto& node) { return home.folded_outputs(node); });
  } else if (entry->initializer != nullptr && !entry->constant) {
    entry->constant = editor_.model().read(*entry->initializer);
  }
  return entry->constant.value_or(std::nullopt);
}

bool Scope::is_overridable(const std::string& name) {
  const Entry* entry = find(name);
  return entry != nullptr && entry->is_input && entry->initializer != nullptr;
}

Fact Scope::with_gaps_filled(Fact fact, const std::string& name) {
  if (const auto found = declared_.find(name); found != declared_.end()) {
    if (fact.type == Type::unknown) fact.type = declared_fact(*found->second).type;
    if (!fact.shape && !fact.runtimes_disagree && trust_.value_info != nullptr) {
      fact.shape = declared_fact(*found->second, *trust_.value_info).shape;
    }
  }
  if (!fact.shape) return fact;
  for (Size& dim : *fact.shape) {
    // A size is never negative, which a symbol says and `T - 1` does not.
    if (dim != 0 && !dim.is_positive()) dim = new_symbol();
  }
  return fact;
}

Fact Scope::fact(const std::string& name) {
  if (const Tensor* pooled = editor_.constants().find(name)) return fact_of(*pooled);
  Entry* entry = find(name);
  if (entry == nullptr) return {};
  if (entry->producer != nullptr) {
    Scope& home = *entry->scope;
    home.resolve(*entry, &Entry::fact, reads, [&](const NodeProto& node) {
      std::vector<Fact> facts = infer(node, home);
      facts.resize(node.output_size());
      for (int at = 0; at < node.output_size(); ++at) facts[at] = home.with_gaps_filled(facts[at], node.output(at));
      return facts;
    });
  } else if (entry->initializer != nullptr && !entry->fact) {
    const Shape shape = shape_of(*entry->initializer);
    const std::optional<Tensor> small = element_count(shape) <= kMaxContent ? constant(name) : std::nullopt;
    entry->fact = small ? fact_of(*small) : Fact{type_of(*entry->initializer), sizes_of(shape)};
  }
  return entry->fact.value_or(Fact());
}

bool Scope::runtimes_disagree(const std::string& name) {
  const Entry* entry = find(name);
  return entry != nullptr && entry->fact && entry->fact->runtimes_disagree;
}

bool Scope::rests_on_a_shared_name(const Size& size) {
  return trust_.dimension_names && std::ranges::any_of(size.symbols(), [&](const Size& symbol) {
           int64_t uses = 0;
           for (const ValueInfoProto& input : editor_.graph().input()) {
             uses += std::ranges::count(fact(input.name()).shape.value_or(Sizes()), symbol);
           }
           return uses > 1;
         });
}

const NodeProto* Scope::producer(const std::string& name) {
  const Entry* entry = find(name);
  return entry != nullptr ? entry->producer : nullptr;
}

}  // namespace onnx_rewrite
