#include "onnx_rewrite/analysis/scope.hpp"

#include <algorithm>

#include "onnx_rewrite/analysis/fold.hpp"
#include "onnx_rewrite/analysis/infer.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"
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

Scope::Scope(Scope* outer)
    : editor_(outer->editor_), trust_(outer->trust_), outer_(outer), depth_(outer->depth_ + 1), root_(outer->root_) {}

void Scope::index(const GraphProto& graph) {
  entries_.reserve(graph.input_size() + graph.initializer_size() + graph.node_size());
  for (const TensorProto& tensor : graph.initializer()) define(tensor.name()).initializer = &tensor;
  for (const auto& sparse : graph.sparse_initializer()) {
    remember(sparse.values().name(), fact_of(sparse));
  }
  for (const NodeProto& node : graph.node()) learn(node);
  for (const auto* infos : {&graph.value_info(), &graph.output()}) {
    for (const ValueInfoProto& info : *infos) {
      if (Entry* entry = entries_.find(info.name())) entry->declaration = &info;
    }
  }
  for (const ValueInfoProto& input : graph.input()) define(input.name()).declaration = &input;
}

Scope::Entry& Scope::define(const std::string& name) { return entries_.insert(name, {.scope = this}).first; }

void Scope::remember(const std::string& name, const Fact& fact) { set_fact(define(name), fact); }

void Scope::learn(const NodeProto& node) {
  for (const std::string& output : node.output()) {
    if (!output.empty()) define(output).producer = &node;
  }
}

void Scope::assume(const std::string& name, const Fact& fact) {
  Entry& entry = define(name);
  entry.is_input = true;
  set_fact(entry, fact);
}

Scope::Entry* Scope::find(const std::string& name) {
  const HashedName hashed(name);
  for (Scope* scope = this; scope != nullptr && !name.empty(); scope = scope->outer_) {
    if (Entry* entry = scope->entries_.find(hashed)) return entry;
  }
  return nullptr;
}

/// Fills `slot` for what `wanted` is computed from, and then calls `compute` to fill it for the node itself. It does
/// not recurse, since a long chain of nodes would overflow the stack.
template <class Slot, class Compute>
void Scope::resolve(Entry& wanted, Slot Entry::* slot, bool (*needs_its_operands)(const NodeProto&), Compute compute) {
  if (wanted.*slot) return;
  std::vector<Entry*> pending{&wanted};
  const std::function<void(const std::string&)> wait_for = [&](const std::string& name) {
    Entry* entry = find(name);  // NOLINT(misc-const-correctness): its slot is filled from `pending`
    if (entry != nullptr && entry->scope == this && entry->producer != nullptr && !(entry->*slot)) {
      pending.push_back(entry);
    }
  };
  for (std::vector<const Entry*> entered; !pending.empty();) {
    const Entry* entry = pending.back();
    if (!entered.empty() && entered.back() == entry) {
      compute(*entry->producer);
      entered.pop_back();
    }
    if (entry->*slot) {
      pending.pop_back();
      continue;
    }
    entered.push_back(entry);
    if (needs_its_operands(*entry->producer)) for_each_read(*entry->producer, wait_for);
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
  Entry* entry = find(name);
  if (entry == nullptr) {
    const Tensor* pooled = editor_.constants().find(name);
    return pooled != nullptr ? std::optional(*pooled) : std::nullopt;
  }
  if (entry->is_input) return std::nullopt;
  if (entry->producer != nullptr) {
    Scope& home = *entry->scope;
    home.resolve(*entry, &Entry::constant, is_foldable, [&](const NodeProto& node) {
      std::vector<std::optional<Tensor>> results = home.folded_outputs(node);
      results.resize(node.output_size());
      for (int at = 0; at < node.output_size(); ++at) {
        Entry* output = home.find(node.output(at));
        if (output != nullptr && !output->constant) output->constant.emplace(std::move(results[at]));
      }
    });
  } else if (entry->initializer != nullptr && !entry->constant) {
    entry->constant = editor_.model().read(*entry->initializer);
  }
  return entry->constant.value_or(std::nullopt);
}

bool Scope::is_overridable(const std::string& name) {
  const Entry* entry = find(name);
  return entry != nullptr && entry->is_input && entry->initializer != nullptr;
}

/// Fills the gaps in the fact from the value's declaration, and with new symbols.
void Scope::set_fact(Entry& entry, Fact fact) {
  if (entry.declaration != nullptr) {
    if (fact.type == Type::unknown) fact.type = declared_fact(*entry.declaration).type;
    if (!fact.shape && !fact.runtimes_disagree && trust_.value_info != nullptr) {
      fact.shape = declared_fact(*entry.declaration, *trust_.value_info).shape;
    }
  }
  for (int64_t axis = 0; fact.shape && axis < fact.rank(); ++axis) {
    // A size is never negative, which a symbol says and `T - 1` does not.
    if (Size& size = (*fact.shape)[axis]; !size.is_positive() && size != 0) size = new_symbol();
  }
  entry.fact = std::move(fact);
}

const Fact& Scope::fact(const std::string& name) {
  static const Fact unknown;
  Entry* entry = find(name);
  if (entry == nullptr) {
    const Tensor* pooled = editor_.constants().find(name);
    if (pooled == nullptr) return unknown;
    const auto [known, is_new] = root_->facts_of_pooled_constants_.try_emplace(pooled);
    if (is_new) known->second = fact_of(*pooled);
    return known->second;
  }
  if (entry->producer != nullptr) {
    Scope& home = *entry->scope;
    home.resolve(
        *entry, &Entry::fact, [](const NodeProto& /*node*/) { return true; },
        [&](const NodeProto& node) {
          std::vector<Fact> facts = infer(node, home);
          facts.resize(node.output_size());
          for (int at = 0; at < node.output_size(); ++at) {
            Entry* output = home.find(node.output(at));
            if (output != nullptr && !output->fact) home.set_fact(*output, std::move(facts[at]));
          }
        });
  } else if (entry->initializer != nullptr && !entry->fact) {
    const Shape shape = shape_of(*entry->initializer);
    const bool may_have_content = element_count(shape) <= kMaxContent && !is_floating(type_of(*entry->initializer));
    const std::optional<Tensor> small = may_have_content ? constant(name) : std::nullopt;
    entry->fact = small ? fact_of(*small) : Fact{type_of(*entry->initializer), sizes_of(shape)};
  }
  return entry->fact ? *entry->fact : unknown;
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

std::optional<double> number_in(const std::string& name, Scope& scope) {
  const std::optional<Tensor> constant = scope.constant(name);
  return constant && constant->size() == 1 ? std::optional(to_reals(*constant)[0]) : std::nullopt;
}

}  // namespace onnx_rewrite
