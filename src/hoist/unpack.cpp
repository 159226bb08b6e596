#include "src/hoist/unpack.hpp"

#include <algorithm>
#include <numeric>

#include "onnx_rewrite/graph/node.hpp"
#include "src/scan/body.hpp"
#include "src/state/pieces.hpp"

namespace scanify::hoist {
namespace {

/// Some places of some values, in the order of a tensor that is to hold them.
class Selection {
 public:
  void add(const std::string& value, int64_t size, int64_t place) {
    const auto [start, is_new] = starts_.try_emplace(value, total_);
    if (is_new) values_.push_back(value);
    if (is_new) total_ += size;
    places_.push_back(start->second + place);
  }

  /// Lays the values end to end, and picks the places in blocks that are as long as possible.
  Value gathered(const Shape& shape, NodeFactory& f) const {
    const int64_t count = std::ssize(places_);
    int64_t block = std::gcd(std::gcd(total_, count), places_[0]);
    bool is_one_stretch = true;
    for (int64_t at = 1; at < count; ++at) {
      if (places_[at] == places_[at - 1] + 1) continue;
      block = std::gcd(block, std::gcd(at, places_[at]));
      is_one_stretch = false;
    }
    Values parts;
    for (const std::string& value : values_) parts.push_back(f.op("Reshape", {f.folded(value), f.ints({-1})}));
    const Value all = f.concat(parts, 0);
    if (is_one_stretch) return f.reshape(f.slice(all, 0, places_[0], places_[0] + count), shape);
    Ints blocks;
    for (int64_t at = 0; at < count; at += block) blocks.push_back(places_[at] / block);
    return f.reshape(f.gather(f.reshape(all, {total_ / block, block}), f.ints(blocks), 0), shape);
  }

 private:
  std::vector<std::string> values_;
  std::unordered_map<std::string, int64_t> starts_;
  int64_t total_ = 0;
  Ints places_;
};

StatePairs pairs_of(const Scan& scan) {
  StatePairs pairs;
  for (const Scan::State& state : scan.states) pairs[state.current] = state.next;
  return pairs;
}

int64_t size_of(const Fact& fact) { return product_of(required(fact.shape)).number(); }

class Unpacker {
 public:
  Unpacker(Scan& scan, NodeFactory& outer)
      : scan_(scan), outer_(outer), body_(scan, outer), pieces_(scan.body, pairs_of(scan), body_) {
    for (Scan::State& state : scan.states) packed_[state.current] = &state;
  }

  /// Returns the new states. Each packed one that they replace loses its `last`.
  std::vector<Scan::State> run() {
    for (const NodeProto& node : scan_.body) {
      if (pieces_.origins().is_moved(output_of(node, 0))) continue;
      for (const std::string& name : reads(node)) find_pieces_in(name);
    }
    for (const Scan::ScannedTensor& output : scan_.outputs) find_pieces_in(output.step);
    for (Scan::State& state : scan_.states) {
      if (!state.last.empty() && !seen_.contains(state.current) && !join_pieces(state)) find_pieces_in(state.current);
    }
    return std::move(found_);
  }

 private:
  /// Goes back from a value that the step needs, to the last values that are pieces.
  void find_pieces_in(const std::string& needed) {
    for (std::vector<std::string> open{needed}; !open.empty();) {
      const std::string name = std::move(open.back());
      open.pop_back();
      if (!seen_.insert(name).second) continue;
      if (const auto state = packed_.find(name); state != packed_.end()) open.push_back(state->second->next);
      if (!pieces_.origins().is_moved(name)) continue;
      if (const std::string next = pieces_.next_of(name); !next.empty()) {
        add_piece(name, next);
        open.push_back(next);
      } else {
        const auto& operands = body_.producer(name)->input();
        open.insert(open.end(), operands.begin(), operands.end());
      }
    }
  }

  void add_piece(const std::string& name, const std::string& next) {
    const Fact fact{body_.fact(name).type, body_.fact(name).shape};
    const std::string last = outer_.promise("last_piece", fact).name;
    const ElementList elements = required(pieces_.elements_of_states(name));
    Selection start;
    for (int64_t place = 0; place < std::ssize(elements); ++place) {
      const Scan::State& packed = *packed_.at(pieces_.origins().name_of(elements[place].source));
      start.add(packed.initial, size_of(packed.fact), elements[place].place);
      holders_.try_emplace(elements[place], found_.size(), place);
    }
    const std::string initial = outer_.name_of(start.gathered(required(fact.fixed_shape()), outer_));
    found_.push_back(
        {initial, name, next, last, fact, packed_.at(pieces_.origins().name_of(elements[0].source))->name});
  }

  /// Makes the last value of a packed state from those of its pieces. It cannot if a part is in no piece, and changes.
  bool join_pieces(Scan::State& packed) {
    const std::optional<ElementList> elements = pieces_.origins().of(packed.current);
    const std::optional<ElementList> next = pieces_.origins().of(packed.next);
    if (!elements || !next || elements->size() != next->size()) return false;
    Selection last;
    for (const Element& element : *elements) {
      if (const auto holder = holders_.find(element); holder != holders_.end()) {
        const auto& [piece, place] = holder->second;
        last.add(found_[piece].last, size_of(found_[piece].fact), place);
      } else if ((*next)[element.place] == element) {
        last.add(packed.initial, size_of(packed.fact), element.place);
      } else {
        return false;
      }
    }
    outer_.bind(last.gathered(required(packed.fact.fixed_shape()), outer_), std::exchange(packed.last, ""));
    return true;
  }

  Scan& scan_;
  NodeFactory& outer_;
  Body body_;
  StatePieces pieces_;
  std::unordered_map<std::string, Scan::State*> packed_;
  NameSet seen_;
  std::vector<Scan::State> found_;
  std::map<Element, std::pair<size_t, int64_t>> holders_;  // A piece that has the element, and its place there.
};

}  // namespace

void unpack_states(Scan& scan, NodeFactory& outer) {
  std::vector<Scan::State> pieces = Unpacker(scan, outer).run();
  Body body(scan, outer);
  NodeFactory added = outer.body();
  NameSet currents;
  for (Scan::State& piece : pieces) {
    currents.insert(piece.current);
    if (body.fact(piece.next).shape == piece.fact.shape) continue;
    piece.next = added.op("Reshape", {added.value(piece.next), added.ints(required(piece.fact.fixed_shape()))}).name;
  }
  for (NodeProto& node : scan.body) {
    for (std::string& output : *node.mutable_output()) {
      if (currents.contains(output)) output = outer.fresh("unused");
    }
  }
  append_to_body(scan, added);
  scan.states.insert(scan.states.end(), pieces.begin(), pieces.end());
  remove_dead_code(scan);
}

}  // namespace scanify::hoist
