#include "onnx_rewrite/passes/signature.hpp"

#include <algorithm>
#include <set>

#include "onnx_rewrite/error.hpp"
#include "onnx_rewrite/graph/walk.hpp"
#include "onnx_rewrite/passes/settings.hpp"

namespace onnx_rewrite {
namespace {

NameSet initializer_names(const GraphProto& graph) {
  NameSet names;
  for (const TensorProto& tensor : graph.initializer()) names.insert(tensor.name());
  return names;
}

void unlist_initializers(GraphProto& graph) {
  const NameSet stored = initializer_names(graph);
  remove_where(*graph.mutable_input(), [&](const ValueInfoProto& input) { return stored.contains(input.name()); });
}

const auto& dims_of(const ValueInfoProto& info) { return info.type().tensor_type().shape().dim(); }

std::string choices(const std::set<std::string>& names) {
  std::vector<std::string> quoted(names.size());
  std::ranges::transform(names, quoted.begin(), quote);
  return names.empty() ? "it has none" : "it has " + fmt::to_string(fmt::join(quoted, ", "));
}

/// A name becomes an unknown size.
Sizes sizes_in(const GivenShape& shape) {
  Sizes sizes;
  for (const auto& size : shape) sizes.push_back(size.index() == 0 ? Size(std::get<int64_t>(size)) : kUnknown);
  return sizes;
}

void rename_dims(GraphProto& graph, const Renames& renames) {
  for (auto* infos : {graph.mutable_input(), graph.mutable_output(), graph.mutable_value_info()}) {
    for (ValueInfoProto& info : *infos) {
      for (int axis = 0; axis < dims_of(info).size(); ++axis) {
        const auto name = renames.find(dims_of(info)[axis].dim_param());
        if (name != renames.end()) mutable_shape(info).mutable_dim(axis)->set_dim_param(name->second);
      }
    }
  }
}

/// A dimension that had another name gets the new one wherever it is declared.
void name_dims(GraphProto& graph, const GivenShapes& shapes) {
  Renames renames;
  std::vector<std::pair<onnx::TensorShapeProto::Dimension*, std::string>> named;
  for (ValueInfoProto& input : *graph.mutable_input()) {
    const auto shape = shapes.find(input.name());
    if (shape == shapes.end() || !input.type().has_tensor_type()) continue;
    if (!declared_fact(input).shape) {
      mutable_shape(input) = declare("", {Type::float32, Sizes(shape->second.size())}).type().tensor_type().shape();
    }
    for (int axis = 0; axis < std::min<int64_t>(dims_of(input).size(), std::ssize(shape->second)); ++axis) {
      const std::string* name = std::get_if<std::string>(&shape->second[axis]);
      if (name == nullptr) continue;
      if (!names_a_size(*name)) fail("{} cannot name a dimension; use a name such as N", quote(*name));
      if (const Size size = declared_fact(input).dim(axis); is_known(size)) {
        fail("axis {} of input {} is fixed at {}, so it cannot be {}", axis, quote(input.name()), size.number(),
             quote(*name));
      }
      if (names_a_size(dims_of(input)[axis].dim_param())) renames.emplace(dims_of(input)[axis].dim_param(), *name);
      named.emplace_back(mutable_shape(input).mutable_dim(axis), *name);
    }
  }
  for_each_graph(graph, [&](GraphProto& each) { rename_dims(each, renames); });
  for (const auto& [dim, name] : named) dim->set_dim_param(name);
}

void check_dims(const GraphProto& graph, const Dims& dims) {
  std::set<std::string> named_dims;
  for (const ValueInfoProto& input : graph.input()) {
    for (const auto& dim : dims_of(input)) named_dims.insert(dim.dim_param());
  }
  named_dims.erase("");
  for (const auto& [name, size] : dims) {
    if (!named_dims.contains(name)) {
      const std::string fault = fmt::format("the model has no input dimension {}; ", quote(name));
      if (!has_dynamic_dims(graph)) throw RemediableError(Remedy::no_dims, fault + "its sizes are all fixed");
      throw RemediableError(Remedy::other_dims,
                            fault + (named_dims.empty() ? "its dynamic ones have no names" : choices(named_dims)));
    }
    if (size < 1) fail("dimension {} must be at least 1", quote(name));
  }
}

void check_names(const GraphProto& graph, const Dims& dims, const GivenShapes& shapes,
                 const std::map<std::string, std::string>& settings) {
  check_dims(graph, dims);
  std::set<std::string> inputs;
  for (const ValueInfoProto& input : graph.input()) {
    if (input.type().has_tensor_type()) inputs.insert(input.name());
  }
  for (const auto& [name, shape] : shapes) {
    if (!inputs.contains(name)) fail("the model has no input {}; {}", quote(name), choices(inputs));
    Shape smallest;
    for (const Size& size : sizes_in(shape)) smallest.push_back(size.if_known().value_or(1));
    if (element_count(smallest).value_or(0) < 1) {
      fail("input {} cannot have the shape {}", quote(name), shape_text(sizes_in(shape)));
    }
  }
  for (const auto& [name, text] : settings) {
    if (!inputs.contains(name)) {
      throw RemediableError(Remedy::other_value,
                            fmt::format("the model has no input {}; {}", quote(name), choices(inputs)));
    }
  }
}

/// Also binds the names of the input's dimensions.
void fix_shape(ValueInfoProto& input, const Sizes& shape, Dims& dims) {
  const Fact declared = declared_fact(input);
  if (!declared.allows(shape)) {
    fail("input {} is {}, so it cannot be {}", quote(input.name()), shape_text(declared.shape.value_or(Sizes())),
         shape_text(shape));
  }
  auto& target = mutable_shape(input);
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    auto& dim = axis < target.dim_size() ? *target.mutable_dim(axis) : *target.add_dim();
    if (!is_known(shape[axis])) continue;
    const int64_t size = shape[axis].number();
    if (names_a_size(dim.dim_param()) && dims.emplace(dim.dim_param(), size).first->second != size) {
      fail("dimension {} is given as both {} and {}", quote(dim.dim_param()), dims[dim.dim_param()], size);
    }
    dim.set_dim_value(size);
  }
}

void fix_dims(ValueInfoProto& input, const Dims& dims) {
  for (int axis = 0; axis < dims_of(input).size(); ++axis) {
    const auto fixed = dims.find(dims_of(input)[axis].dim_param());
    if (fixed != dims.end()) mutable_shape(input).mutable_dim(axis)->set_dim_value(fixed->second);
  }
}

}  // namespace

bool has_overridable_initializer(const ModelProto& model) {
  const NameSet stored = initializer_names(model.graph());
  return std::ranges::any_of(model.graph().input(),
                             [&](const ValueInfoProto& input) { return stored.contains(input.name()); });
}

bool has_dynamic_dims(const GraphProto& graph) {
  return std::ranges::any_of(graph.input(),
                             [](const ValueInfoProto& input) { return !declared_fact(input).fixed_shape(); });
}

void freeze_initializers(ModelProto& model) { unlist_initializers(*model.mutable_graph()); }

void name_dynamic_dims(GraphProto& graph) {
  for (auto* infos : {graph.mutable_input(), graph.mutable_output()}) {
    for (ValueInfoProto& info : *infos) {
      for (int axis = 0; axis < dims_of(info).size(); ++axis) {
        if (dims_of(info)[axis].has_dim_value() || !dims_of(info)[axis].dim_param().empty()) continue;
        mutable_shape(info).mutable_dim(axis)->set_dim_param(fmt::format("{}_axis{}", info.name(), axis));
      }
    }
  }
}

void raise_to_ir_4(ModelProto& model) {
  if (model.ir_version() >= 4) return;
  for_each_graph(*model.mutable_graph(), unlist_initializers);
  model.set_ir_version(4);
}

FixedInputs fix_inputs(GraphProto& graph, Dims dims, const GivenShapes& shapes,
                       const std::map<std::string, std::string>& settings) {
  name_dims(graph, shapes);
  check_names(graph, dims, shapes, settings);
  for (ValueInfoProto& input : *graph.mutable_input()) {
    if (const auto shape = shapes.find(input.name()); shape != shapes.end()) {
      fix_shape(input, sizes_in(shape->second), dims);
    }
  }
  std::map<std::string, Tensor> values;
  for (ValueInfoProto& input : *graph.mutable_input()) {
    const auto setting = settings.find(input.name());
    if (setting == settings.end()) continue;
    fix_dims(input, dims);
    try {
      const Tensor& value = values.emplace(input.name(), read_setting(input, setting->second)).first->second;
      fix_shape(input, sizes_of(value.shape()), dims);
    } catch (const InputError& error) {
      const auto* known = dynamic_cast<const RemediableError*>(&error);
      throw RemediableError(known != nullptr ? known->remedy : Remedy::other_value,
                            fmt::format("cannot give input {} that value: {}", quote(input.name()), error.what()));
    }
  }
  for (ValueInfoProto& input : *graph.mutable_input()) fix_dims(input, dims);
  return {dims, values};
}

}  // namespace onnx_rewrite
