// The values of a Scan's body, computed for all steps at once outside the loop.

#pragma once

#include "onnx_rewrite/batching/batch.hpp"
#include "src/hoist/parts.hpp"

namespace scanify::hoist {

/// A value that at each step is a stretch of one long tensor. At step t it has the places from `t * hop` to
/// `t * hop + length` along the axis. The tensor ends with the last stretch.
struct Windows {
  Value line;
  int64_t axis = 0;
  int64_t length = 0;
  int64_t hop = 0;

  /// The places from `start` to `end` of each stretch.
  Windows narrowed(int64_t start, int64_t end, NodeFactory& f) const;
};

class AllSteps {
 public:
  /// The Scan must run forward along the first axes.
  AllSteps(const Scan& scan, Body& body, NodeFactory& outer);

  /// Whether the value is there outside the loop. So is any that the body does not define.
  bool has(const std::string& name) const;
  /// Whether it is there under its own name, because it is the same at every step.
  bool is_shared(const std::string& name) const { return !varying_.contains(name); }
  /// It is null unless the value was defined as windows.
  const Windows* windows(const std::string& name) const;
  /// One row for each step.
  Rows rows(const std::string& name);
  Value stacked(const std::string& name) { return batch.stacked(rows(name)); }
  /// The values of the part that another part reads, or that the Scan gives.
  std::vector<std::string> values_read_elsewhere(const BodyPart& part);

  void define(const std::string& name, const Value& value, RowLayout layout);
  void define(const std::string& name, const Windows& windows) { windows_[name] = windows; }
  /// Moves a node out whose results are the same at every step.
  void add_shared(const NodeProto& node);

  Body& body;  // It has the facts of one step.
  NodeFactory& f;
  const Batch batch;

 private:
  NameSet varying_;
  std::unordered_map<std::string, int64_t> times_returned_;  // By the body, as an output or as a next state.
  std::unordered_map<std::string, Rows> rows_;
  std::unordered_map<std::string, Windows> windows_;
};

}  // namespace scanify::hoist
