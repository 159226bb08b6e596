#include "onnx_rewrite/analysis/schema.hpp"

#include <onnx/defs/schema.h>

#include <algorithm>
#include <cstdlib>

#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"
#include "onnx_rewrite/tensor/tensor_proto.hpp"

namespace onnx_rewrite {
namespace {

const onnx::OpSchema* schema_of(const NodeProto& node, int opset) {
  return is_standard_domain(node.domain()) ? onnx::OpSchemaRegistry::Schema(node.op_type(), opset, "") : nullptr;
}

/// A symbol travels through ONNX's inference as the name of a dimension.
onnx::TypeProto type_with_symbols(const Fact& fact) {
  onnx::TypeProto type = declare("", fact).type();
  if (fact.item) *type.mutable_sequence_type()->mutable_elem_type() = type_with_symbols(*fact.item);
  for (int axis = 0; axis < type.tensor_type().shape().dim_size(); ++axis) {
    if (!is_symbol(fact.dim(axis))) continue;
    type.mutable_tensor_type()->mutable_shape()->mutable_dim(axis)->set_dim_param(std::to_string(fact.dim(axis)));
  }
  return type;
}

Fact fact_with_symbols(const onnx::TypeProto& type) {
  if (type.has_sequence_type()) {
    return {.item = std::make_shared<const Fact>(fact_with_symbols(type.sequence_type().elem_type()))};
  }
  ValueInfoProto info;
  *info.mutable_type() = type;
  Fact fact = declared_fact(info);
  for (int axis = 0; fact.shape && axis < fact.rank(); ++axis) {
    const int64_t symbol = std::strtoll(type.tensor_type().shape().dim(axis).dim_param().c_str(), nullptr, 10);
    if (is_symbol(symbol)) (*fact.shape)[axis] = symbol;
  }
  return fact;
}

class NodeContext final : public onnx::InferenceContext {
 public:
  NodeContext(const NodeProto& node, const std::vector<Fact>& inputs, Scope& scope)
      : node_(node), inputs_(inputs), scope_(scope), data_(inputs.size()), outputs_(node.output_size()) {
    for (const Fact& input : inputs) types_.push_back(type_with_symbols(input));
  }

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
    if (fact.content && is_computable(fact.type) && all_known(to_ints(*fact.content))) {
      return &(data_[index] = to_proto(cast(*fact.content, fact.type)));
    }
    const std::optional<Tensor> constant =
        fact.shape && fact.shape->size() <= 1 ? scope_.constant(node_.input(static_cast<int>(index))) : std::nullopt;
    return constant ? &(data_[index] = to_proto(*constant)) : nullptr;
  }

 private:
  const NodeProto& node_;
  const std::vector<Fact>& inputs_;
  Scope& scope_;
  std::vector<onnx::TypeProto> types_;
  mutable std::vector<TensorProto> data_;
  std::vector<onnx::TypeProto> outputs_;
};

bool has_type(const Fact& fact) { return (fact.item ? fact.item->type : fact.type) != Type::unknown; }

/// The schema that infers the node. Some operators have no inference of their own, at some opsets, and borrow it.
const onnx::OpSchema* inferring_schema(const NodeProto& node, int opset) {
  if (is_any_op(node, {"GreaterOrEqual", "LessOrEqual"})) return onnx::OpSchemaRegistry::Schema("Less", opset, "");
  if (is_op(node, "Compress")) return schema_of(node, std::max(opset, 11));
  return schema_of(node, opset);
}

}  // namespace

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
  const onnx::OpSchema* schema = inferring_schema(node, scope.editor().opset());
  if (schema == nullptr || !subgraphs(node).empty()) return {};
  for (int at = 0; at < node.input_size(); ++at) {
    // ONNX's inference functions take for granted that each input has a type.
    if (!node.input(at).empty() && !has_type(inputs[at])) return {};
  }
  NodeContext context(node, inputs, scope);
  try {
    schema->Verify(node);
    schema->GetTypeAndShapeInferenceFunction()(context);
  } catch (const std::exception&) {
    return {};
  }
  std::vector<Fact> facts;
  for (size_t at = 0; at < context.getNumOutputs(); ++at) {
    facts.push_back(fact_with_symbols(*context.getOutputType(at)));
  }
  return facts;
}

}  // namespace onnx_rewrite
