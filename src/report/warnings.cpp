#include "src/report/warnings.hpp"

#include <algorithm>

#include "onnx_rewrite/error.hpp"
#include "src/common.hpp"

namespace scanify {

void Warnings::add(const std::string& label, const std::string& text) {
  auto group = std::ranges::find_if(labels_by_text_, [&](const auto& entry) { return entry.first == text; });
  if (group == labels_by_text_.end()) group = labels_by_text_.insert(group, {text, {}});
  // The two directions of a layer may each give the same.
  if (group->second.empty() || group->second.back() != label) group->second.push_back(label);
}

void Warnings::withdraw(const std::string& label) {
  for (auto& [text, labels] : labels_by_text_) std::erase(labels, label);
  std::erase_if(labels_by_text_, [](const auto& entry) { return entry.second.empty(); });
}

std::vector<std::string> Warnings::texts() const {
  std::vector<std::string> texts = general_;
  for (const auto& [text, labels] : labels_by_text_) texts.push_back(fmt::format("{}: {}", quote_some(labels), text));
  return texts;
}

}  // namespace scanify
