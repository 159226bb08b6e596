#include "onnx_rewrite/analysis/schema.hpp"

#include <onnx/defs/schema.h>

#include <algorithm>
#include <charconv>

#include "onnx_rewrite/declined.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/operators/einsum.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"
#include "onnx_rewrite/tensor/tensor_proto.hpp"

namespace onnx_rewrite {
namespace {

const onnx::OpSchema* schema_of(const NodeProto& node, int opset) {
  return is_standard_domain(node.domain()) ? onnx::OpSchemaRegistry::Schema(node.op_type(), opset, "") : nullptr;
}

/// A symbolic size travels through ONNX's inference as the name of a dimension: its place in `symbolic`.
onnx::TypeProto type_with_symbols(const Fact& fact, Sizes& symbolic) {
  onnx::TypeProto type = declare("", fact).type();
  if (fact.item) *type.mutable_sequence_type()->mutable_elem_type() = type_with_symbols(*fact.item, symbolic);
  if (fact.optional_value) {
    *type.mutable_optional_type()->mutable_elem_type() = type_with_symbols(*fact.optional_value, symbolic);
  }
  for (int axis = 0; axis < type.tensor_type().shape().dim_size(); ++axis) {
    if (!is_symbolic(fact.dim(axis))) continue;
    const auto place = std::ranges::find(symbolic, fact.dim(axis)) - symbolic.begin();
    if (place == std::ssize(symbolic)) symbolic.push_back(fact.dim(axis));
    type.mutable_tensor_type()->mutable_shape()->mutable_dim(axis)->set_dim_param(std::to_string(place));
  }
  return type;
}

Fact fact_with_symbols(const onnx::TypeProto& type, const Sizes& symbolic) {
  if (type.has_sequence_type()) {
    return {.item = std::make_shared<const Fact>(fact_with_symbols(type.sequence_type().elem_type(), symbolic))};
  }
  ValueInfoProto info;
  *info.mutable_type() = type;
  Fact fact = declared_fact(info);
  for (int axis = 0; fact.shape && axis < fact.rank(); ++axis) {
    const std::string& name = type.tensor_type().shape().dim(axis).dim_param();
    size_t place = symbolic.size();
    std::from_chars(name.data(), name.data() + name.size(), place);
    if (place < symbolic.size()) (*fact.shape)[axis] = symbolic[place];
  }
  return fact;
}

class NodeContext final : public onnx::InferenceContext {
 public:
  NodeContext(const NodeProto& node, const std::vector<Fact>& inputs, Scope& scope)
      : node_(node), inputs_(inputs), scope_(scope), data_(inputs.size()), outputs_(node.output_size()) {
    for (const Fact& input : inputs) types_.push_back(type_with_symbols(input, symbolic_));
  }

  /// Whether the inference has asked for the elements of an input that its fact does not hold.
  bool has_read_a_tensor() const { return has_read_a_tensor_; }
  Fact output_fact(size_t index) const { return fact_with_symbols(outputs_.at(index), symbolic_); }

  const AttributeProto* getAttribute(const std::string& name) const override { return find_attribute(node_, name); }
  size_t getNumInputs() const override { return types_.size(); }
  size_t getNumOutputs() const override { return outputs_.size(); }
  onnx::TypeProto* getOutputType(size_t index) override { return &outputs_.at(index); }
  onnx::GraphInferencer* getGraphAttributeInferencer(const std::string& /*name*/) override { return nullptr; }
  const onnx::SparseTensorProto* getInputSparseData(size_t /*index*/) const override { return nullptr; }
  const onnx::TensorShapeProto* getSymbolicInput(size_t /*index*/) const override { return nullptr; }

  const onnx::TypeProto* getInputType(size_t index) const override {
    return types_.at(index).value_case() != onnx::TypeProto::VALUE_NOT_SET ? &types_[index] : nullptr;
  }

  const TensorProto* getInputData(size_t index) const override {
    const Fact& fact = inputs_.at(index);
    const std::optional<Ints> content = fact.fixed_content();
    if (content && is_computable(fact.type)) {
      return &(data_[index] = to_proto(cast(int_tensor(*content, fact.fixed_shape().value_or(Shape())), fact.type)));
    }
    has_read_a_tensor_ = true;
    const std::optional<Tensor> constant =
        fact.shape && fact.shape->size() <= 1 ? scope_.constant(node_.input(static_cast<int>(index))) : std::nullopt;
    return constant ? &(data_[index] = to_proto(*constant)) : nullptr;
  }

 private:
  const NodeProto& node_;
  const std::vector<Fact>& inputs_;
  Scope& scope_;
  Sizes symbolic_;
  std::vector<onnx::TypeProto> types_;
  mutable std::vector<TensorProto> data_;
  mutable bool has_read_a_tensor_ = false;
  std::vector<onnx::TypeProto> outputs_;
};

bool has_type(const Fact& fact) {
  if (fact.optional_value) return has_type(*fact.optional_value);
  return (fact.item ? fact.item->type : fact.type) != Type::unknown;
}

/// The schema that infers the node. Some operators have no inference at some opsets, and use another's.
const onnx::OpSchema* inferring_schema(const NodeProto& node, int opset) {
  if (is_any_op(node, {"GreaterOrEqual", "LessOrEqual"})) return onnx::OpSchemaRegistry::Schema("Less", opset, "");
  if (is_op(node, "Compress")) return schema_of(node, std::max(opset, 11));
  return schema_of(node, opset);
}

/// Describes all that ONNX's inference sees of a node whose inputs are tensors. A symbolic size goes by its place in
/// `symbols`, so that the steps of a cell, and layers that are alike, share one description.
std::string inference_key(const NodeProto& node, const std::vector<Fact>& inputs, Sizes& symbols) {
  std::string key = node.op_type();
  const auto add = [&](int64_t number) { key.append(reinterpret_cast<const char*>(&number), sizeof(number)); };
  add(node.input_size());
  for (int at = 0; at < node.input_size(); ++at) {
    const Fact& input = inputs[at];
    add(node.input(at).empty() ? -1 : static_cast<int64_t>(input.type));
    add(input.rank());
    for (int64_t axis = 0; input.shape && axis < input.rank(); ++axis) {
      const Size& size = (*input.shape)[axis];
      const auto place = std::ranges::find(symbols, size) - symbols.begin();
      if (!is_known(size) && place == std::ssize(symbols)) symbols.push_back(size);
      key += {is_symbolic(size) ? 's' : '-', is_known(size) ? 'n' : '-'};
      add(size.if_known().value_or(place));
    }
    const std::optional<Ints> content = input.fixed_content();
    add(content ? std::ssize(*content) : -1);
    if (content) std::ranges::for_each(*content, add);
  }
  for (const std::string& output : node.output()) key += output.empty() ? '-' : 'o';
  for (const AttributeProto& attribute : node.attribute()) {
    const std::string bytes = attribute.SerializeAsString();
    add(std::ssize(bytes));
    key += bytes;
  }
  return key;
}

std::vector<Fact> with_symbols(const Scope::Inferred& inferred, const Sizes& symbols) {
  std::vector<Fact> facts = inferred.outputs;
  for (Fact& fact : facts) {
    if (!fact.shape) continue;
    for (Size& size : *fact.shape) {
      if (is_symbolic(size)) size = symbols.at(std::ranges::find(inferred.symbols, size) - inferred.symbols.begin());
    }
  }
  return facts;
}

/// Gives no facts where it cannot run, and declines where it finds a fault.
OrDeclined<std::vector<Fact>> run_inference(const NodeProto& node, const std::vector<Fact>& inputs, Scope& scope) {
  std::vector<Fact> facts;
  if (!is_standard_domain(node.domain()) || !subgraphs(node).empty()) return facts;
  Sizes symbols;
  const std::string key = inference_key(node, inputs, symbols);
  const auto is_tensor = [](const Fact& fact) { return !fact.item && !fact.optional_value; };
  const bool takes_tensors = std::ranges::all_of(inputs, is_tensor);
  if (const auto known = scope.inference_cache().find(key); takes_tensors && known != scope.inference_cache().end()) {
    return with_symbols(known->second, symbols);
  }

  const onnx::OpSchema* schema = inferring_schema(node, scope.editor().opset());
  if (schema == nullptr) return facts;
  if (is_op(node, "Einsum") && has_unequal_ellipses(node, inputs)) return facts;  // ONNX's inference crashes on those.
  for (int at = 0; at < node.input_size(); ++at) {
    // ONNX's inference functions take for granted that each input has a type.
    if (!node.input(at).empty() && !has_type(inputs[at])) return facts;
  }
  NodeContext context(node, inputs, scope);
  try {
    schema->Verify(node);
    schema->GetTypeAndShapeInferenceFunction()(context);
  } catch (const std::exception& error) {
    return Declined{one_line(error.what())};
  }
  for (size_t at = 0; at < context.getNumOutputs(); ++at) facts.push_back(context.output_fact(at));
  if (takes_tensors && std::ranges::all_of(facts, is_tensor) && !context.has_read_a_tensor()) {
    scope.inference_cache()[key] = {symbols, facts};
  }
  return facts;
}

std::string schema_name_of(const Fact& fact) {
  if (fact.optional_value) return fmt::format("optional({})", schema_name_of(*fact.optional_value));
  if (fact.item) return fmt::format("seq({})", schema_name_of(*fact.item));
  if (fact.type == Type::float32) return "tensor(float)";
  return fact.type == Type::float64 ? "tensor(double)" : "tensor(" + name_of(fact.type) + ")";
}

/// `bound` has the type that each of the schema's type variables took in the operands before these.
std::optional<std::string> type_fault(const Repeated<std::string>& names,
                                      const std::vector<onnx::OpSchema::FormalParameter>& parameters, Scope& scope,
                                      std::vector<std::pair<std::string_view, std::string>>& bound) {
  for (int at = 0; at < names.size(); ++at) {
    const Fact& fact = scope.fact(names[at]);
    if (!has_type(fact)) continue;
    const auto& parameter = parameters[std::min<size_t>(at, parameters.size() - 1)];
    const std::string type = schema_name_of(fact);
    const bool is_allowed =
        std::ranges::any_of(parameter.GetTypes(), [&](onnx::DataType each) { return *each == type; });
    auto binding = std::ranges::find(bound, parameter.GetTypeStr(), &std::pair<std::string_view, std::string>::first);
    if (binding == bound.end() && parameter.GetIsHomogeneous()) {
      binding = bound.insert(binding, {parameter.GetTypeStr(), type});
    }
    const bool is_bound_otherwise = parameter.GetIsHomogeneous() && binding->second != type;
    if (!is_allowed || is_bound_otherwise) {
      return fmt::format("its {} cannot be a {} there", parameter.GetName(), type);
    }
  }
  return std::nullopt;
}

}  // namespace

bool OperatorForm::Attribute::is_default(const AttributeProto& given) const {
  return value && value->i() == given.i() && value->f() == given.f() && value->s() == given.s() &&
         std::ranges::equal(value->ints(), given.ints()) && std::ranges::equal(value->strings(), given.strings());
}

std::set<std::string> all_operators() {
  std::set<std::string> names;
  for (const onnx::OpSchema& schema : onnx::OpSchemaRegistry::get_all_schemas()) {
    if (schema.domain().empty()) names.insert(schema.Name());
  }
  return names;
}

const OperatorForm* form_of(const std::string& op_type, int opset) {
  const onnx::OpSchema* schema = onnx::OpSchemaRegistry::Schema(op_type, opset, "");
  if (schema == nullptr) return nullptr;
  thread_local std::unordered_map<const onnx::OpSchema*, OperatorForm> forms;
  const auto [entry, is_new] = forms.try_emplace(schema);
  OperatorForm& form = entry->second;
  if (!is_new) return &form;
  for (const auto& input : schema->inputs()) form.inputs.push_back(input.GetName());
  for (const auto& output : schema->outputs()) form.outputs.push_back(output.GetName());
  for (const auto& [name, attribute] : schema->attributes()) {
    const bool has_default = attribute.default_value.type() != AttributeProto::UNDEFINED;
    form.attributes[name] = {attribute.type, has_default ? std::optional(attribute.default_value) : std::nullopt};
  }
  return &form;
}

bool lacks_an_operand(const NodeProto& node, int opset) {
  const onnx::OpSchema* schema = schema_of(node, opset);
  for (int at = 0; schema != nullptr && at < schema->min_input(); ++at) {
    const bool is_optional =
        at < std::ssize(schema->inputs()) && schema->inputs()[at].GetOption() == onnx::OpSchema::Optional;
    if (!is_optional && input_of(node, at).empty()) return true;
  }
  return false;
}

std::optional<std::string> schema_fault(const NodeProto& node, Scope& scope, int opset) {
  const onnx::OpSchema* schema = schema_of(node, opset);
  if (schema == nullptr) return "there is no such operator";
  try {
    schema->Verify(node);
    std::vector<std::pair<std::string_view, std::string>> bound;
    const std::optional<std::string> fault = type_fault(node.input(), schema->inputs(), scope, bound);
    return fault ? fault : type_fault(node.output(), schema->outputs(), scope, bound);
  } catch (const std::exception& error) {
    return one_line(error.what());
  }
}

int newest_opset() { return onnx::OpSchemaRegistry::DomainToVersionRange::Instance().Map().at("").second; }

int form_since(const NodeProto& node, int opset) {
  const onnx::OpSchema* schema = schema_of(node, opset);
  return schema != nullptr ? schema->SinceVersion() : 0;
}

std::vector<Fact> infer_by_schema(const NodeProto& node, const std::vector<Fact>& inputs, Scope& scope) {
  if (is_op(node, "Cast") && inputs.size() == 1) {
    return {{static_cast<Type>(int_attribute(node, "to", 0)), inputs[0].shape}};
  }
  if (is_any_op(node, {"MeanVarianceNormalization", "GroupNormalization"}) && !inputs.empty()) {
    return {{inputs[0].type, inputs[0].shape}};
  }
  OrDeclined<std::vector<Fact>> facts = run_inference(node, inputs, scope);
  return facts ? std::move(*facts) : std::vector<Fact>();
}

std::optional<std::string> shape_fault(const NodeProto& node, Scope& scope) {
  std::vector<Fact> inputs;
  for (const std::string& input : node.input()) inputs.push_back(scope.fact(input));
  const OrDeclined<std::vector<Fact>> facts = run_inference(node, inputs, scope);
  return facts ? std::nullopt : std::optional(facts.declined().reason);
}

}  // namespace onnx_rewrite
