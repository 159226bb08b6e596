#pragma once

#include <string>
#include <utility>
#include <vector>

namespace scanify {

/// Collects the warnings of a conversion. The stages only add to it.
class Warnings {
 public:
  void add(std::string text) { general_.push_back(std::move(text)); }
  /// Adds a warning about the node with this label. Nodes that get the same text share one warning.
  void add(const std::string& label, const std::string& text);
  /// Takes back the warnings about a node that is not in the result after all.
  void withdraw(const std::string& label);

  std::vector<std::string> texts() const;

 private:
  std::vector<std::string> general_;
  std::vector<std::pair<std::string, std::vector<std::string>>> labels_by_text_;
};

}  // namespace scanify
