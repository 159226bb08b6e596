#include "src/target/slips.hpp"

#include <algorithm>
#include <charconv>

#include "onnx_rewrite/analysis/schema.hpp"
#include "src/target/target_file.hpp"

namespace scanify {
namespace {

using Mention = Restriction::Mention;

/// The forms that the operator has had, at any opset that a model may have.
std::vector<OperatorForm> forms_of(const std::string& op_type) {
  std::vector<OperatorForm> forms;
  for (int opset = kOldestTargetOpset; opset <= newest_opset(); ++opset) {
    if (const OperatorForm* form = form_of(op_type, opset)) forms.push_back(*form);
  }
  return forms;
}

bool is_standard_operator(const std::string& op_type) { return !forms_of(op_type).empty(); }

/// The words that an attribute takes, which ONNX lists only in its prose. It gives none if it takes any text.
std::vector<std::string_view> words_for(const std::string& op_type, const std::string& attribute) {
  static const std::map<std::string, std::vector<std::string_view>> words = {
      {"activations",
       {"Affine", "Elu", "HardSigmoid", "LeakyRelu", "Relu", "ScaledTanh", "Sigmoid", "Softplus", "Softsign", "Tanh",
        "ThresholdedRelu"}},
      {"approximate", {"none", "tanh"}},
      {"auto_pad", {"NOTSET", "SAME_LOWER", "SAME_UPPER", "VALID"}},
      {"coordinate_transformation_mode",
       {"align_corners", "asymmetric", "half_pixel", "half_pixel_symmetric", "output_half_pixel", "pytorch_half_pixel",
        "tf_crop_and_resize", "tf_half_pixel_for_nn"}},
      {"direction", {"bidirectional", "forward", "reverse"}},
      {"keep_aspect_ratio_policy", {"not_larger", "not_smaller", "stretch"}},
      {"nearest_mode", {"ceil", "floor", "round_prefer_ceil", "round_prefer_floor"}},
      {"padding_mode", {"border", "reflection", "zeros"}},
      {"reduction", {"add", "max", "mean", "min", "mul", "none", "sum"}},
      {"BitShift direction", {"LEFT", "RIGHT"}},
      {"DepthToSpace mode", {"CRD", "DCR"}},
      {"GridSample mode", {"bicubic", "bilinear", "cubic", "linear", "nearest"}},
      {"Pad mode", {"constant", "edge", "reflect", "wrap"}},
      {"Resize mode", {"cubic", "linear", "nearest"}},
      {"RoiAlign mode", {"avg", "max"}},
      {"TensorScatter mode", {"circular", "linear"}},
      {"TfIdfVectorizer mode", {"IDF", "TF", "TFIDF"}},
      {"Upsample mode", {"linear", "nearest"}}};
  const auto own = words.find(op_type + " " + attribute);
  const auto found = own != words.end() ? own : words.find(attribute);
  return found != words.end() ? found->second : std::vector<std::string_view>();
}

template <class Number>
bool is_number(const std::string& text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size();
}

/// `type` is undefined for an input.
Obstacle slip_in_value(const std::string& op_type, const std::string& name, AttributeProto::AttributeType type,
                       const std::string& value) {
  if (type == AttributeProto::STRING || type == AttributeProto::STRINGS) {
    const std::vector<std::string_view> words = words_for(op_type, name);
    if (words.empty() || std::ranges::count(words, value) > 0) return std::nullopt;
    return decline("{} is never {}, but one of {}", name, quote(value), fmt::join(words, ", "));
  }
  const bool is_whole = type == AttributeProto::INT || type == AttributeProto::INTS;
  if (is_whole ? is_number<int64_t>(value) : is_number<float>(value)) return std::nullopt;
  return decline("{} is never {}, but a {}number", name, quote(value), is_whole ? "whole " : "");
}

/// It is enough that one of the operators has the name, and takes the value.
Obstacle slip_in_name(const Mention& mention, const std::set<std::string>& op_types) {
  const bool may_be_attribute = mention.kind != Mention::Kind::input;
  const bool may_be_output = mention.kind == Mention::Kind::any;
  constexpr std::array kKinds{"attribute, input or output", "attribute or input", "input"};
  Obstacle slip =
      decline("{} {} {} to avoid", op_types.size() == 1 ? *op_types.begin() + " has no" : "no operator has an",
              kKinds.at(static_cast<size_t>(mention.kind)), quote(mention.name));
  for (const std::string& op_type : op_types) {
    for (const OperatorForm& form : forms_of(op_type)) {
      const auto attribute = may_be_attribute ? form.attributes.find(mention.name) : form.attributes.end();
      const bool is_attribute = attribute != form.attributes.end();
      if (may_be_output && std::ranges::count(form.outputs, mention.name) > 0) return std::nullopt;
      if (!is_attribute && std::ranges::count(form.inputs, mention.name) == 0) continue;
      if (!mention.value) return std::nullopt;
      slip = slip_in_value(op_type, mention.name, is_attribute ? attribute->second.type : AttributeProto::UNDEFINED,
                           *mention.value);
      if (!slip) return slip;
    }
  }
  return slip;
}

/// An operator that the target lists may be of another domain, or newer than the ONNX library.
void require_operator(const std::string& op_type, const std::string& key, const Target& target) {
  if (target.operators.contains(op_type) || op_type.find(':') != std::string::npos) return;
  if (!is_standard_operator(op_type)) {
    fail("{} names {}, which is no operator of ONNX; write one of another domain as DOMAIN:NAME", quote(key),
         quote(op_type));
  }
}

/// The operators that a restriction under this name is for. It gives none if ONNX does not know them.
std::set<std::string> operators_meant_by(const std::string& name, const Target& target) {
  std::set<std::string> op_types = name == Target::kEveryOperator ? all_operators() : std::set{name};
  std::erase_if(op_types, [&](const std::string& each) {
    return (name == Target::kEveryOperator && !target.has(each)) || !is_standard_operator(each);
  });
  return op_types;
}

/// Such an entry is no slip, although it may name what is newer than the ONNX library.
bool is_in_a_built_in_target(const Restriction& restriction, const std::string& op_type) {
  return std::ranges::any_of(built_in_targets(), [&](const auto& each) {
    Target known = load_target(each.first);
    const auto is_it = [&](const Restriction& other) { return other.text() == restriction.text(); };
    return std::ranges::any_of(known.restrictions[op_type], is_it) ||
           std::ranges::any_of(known.wrong_uses[op_type], is_it);
  });
}

/// Some words speak of what only a few operators have.
void require_words_to_suit(const Restriction& restriction, const std::string& op_type) {
  static const std::map<std::string, std::vector<std::string>> operators_by_word = {
      {"depthwise", {"Conv", "ConvInteger", "ConvTranspose", "DeformConv"}},
      {"holding", {"If", "Loop", "Scan", "SequenceMap"}},
      {"outer values", {"If", "Loop", "Scan", "SequenceMap"}},
      {"states in place of steps", {"Scan"}},
      {"tied weights", {"ConvTranspose"}},
      {"unread steps", {"Scan"}}};
  for (const auto& [word, op_types] : operators_by_word) {
    const bool is_used = restriction.text().find(word) != std::string::npos;
    if (is_used && is_standard_operator(op_type) && std::ranges::count(op_types, op_type) == 0) {
      fail("{} never applies to {}, but only to {}", quote(word), op_type, fmt::join(op_types, ", "));
    }
  }
}

/// `op_types` are those that `op_type` stands for.
void require_names_to_exist(const Restriction& restriction, const std::string& op_type,
                            const std::set<std::string>& op_types, const Target& target) {
  for (const Mention& mention : restriction.mentions()) {
    if (mention.kind == Mention::Kind::other_operator) {
      require_operator(mention.name, restriction.text(), target);
      continue;
    }
    const Obstacle slip = op_types.empty() ? std::nullopt : slip_in_name(mention, op_types);
    if (slip && !is_in_a_built_in_target(restriction, op_type)) fail("{}", slip->reason);
  }
}

void require_no_slips(const Target::Restrictions& by_operator, const std::string& key, const Target& target) {
  for (const auto& [op_type, restrictions] : by_operator) {
    if (op_type != Target::kEveryOperator) {
      require_operator(op_type, key, target);
      // It may be wrong on a node that it hands to the processor.
      const bool is_handed_over = key == "wrong" && target.falls_back_on(op_type);
      if (!target.has(op_type) && !is_handed_over) {
        fail("{} names {}, which 'operators' does not list", quote(key), quote(op_type));
      }
    }
    const std::set<std::string> op_types = operators_meant_by(op_type, target);
    for (const Restriction& restriction : restrictions) {
      require_words_to_suit(restriction, op_type);
      require_names_to_exist(restriction, op_type, op_types, target);
    }
  }
}

}  // namespace

void require_no_slips(const Target& target) {
  require_no_slips(target.restrictions, "avoid", target);
  require_no_slips(target.wrong_uses, "wrong", target);
  require_no_slips(target.slow_uses, "slow", target);
  for (const auto& [op_type, restrictions] : target.slow_uses) {
    if (op_type != "RNN" && op_type != "GRU" && op_type != "LSTM") {
      fail("'slow' names {}, but is only for RNN, GRU and LSTM", quote(op_type));
    }
  }
}

std::vector<std::string> unknown_operators(const Target& target) {
  std::vector<std::string> unknown;
  const auto is_unknown = [](const std::string& op_type) {
    return op_type != Target::kEveryOperator && op_type.find(':') == std::string::npos &&
           !is_standard_operator(op_type);
  };
  std::ranges::copy_if(target.operators, std::back_inserter(unknown), is_unknown);
  std::ranges::copy_if(target.fallback, std::back_inserter(unknown), is_unknown);
  return unknown;
}

}  // namespace scanify
