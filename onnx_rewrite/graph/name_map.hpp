#pragma once

#include <bit>
#include <cstdint>
#include <deque>
#include <memory_resource>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace onnx_rewrite {

/// A name with its hash, so that a search through several maps works that out once.
struct HashedName {
  // NOLINTNEXTLINE(google-explicit-constructor): any name can be passed for one
  HashedName(const std::string& name) : text(name), hash(static_cast<uint32_t>(std::hash<std::string>()(name))) {}

  std::string_view text;
  uint32_t hash;
};

/// A map for all the names of a graph. It copies them, and leaves each value at its address.
///
/// A pass asks mostly for names that it has just seen. So the entries lie in the order of their arrival, and are found
/// through a table of eight bytes a slot. For a large graph both stay in the processor's cache, where each search of a
/// std::unordered_map would miss it.
template <class Value>
class NameMap {
 public:
  explicit NameMap(size_t expected_size = 0) { reserve(expected_size); }

  const Value* find(const HashedName& name) const {
    const uint32_t number = slots_[place_of(name)].number;
    return number > 0 ? &entries_[number - 1].value : nullptr;
  }
  Value* find(const HashedName& name) { return const_cast<Value*>(std::as_const(*this).find(name)); }

  /// Returns the name's value, and whether that is the one given here.
  std::pair<Value&, bool> insert(const HashedName& name, Value value = {}) {
    reserve(entries_.size() + 1);
    Slot& slot = slots_[place_of(name)];
    if (slot.number > 0) return {entries_[slot.number - 1].value, false};
    auto* copy = static_cast<char*>(memory_.allocate(name.text.size() + 1, 1));
    entries_.push_back({{copy, name.text.copy(copy, name.text.size())}, std::move(value)});
    slot = {name.hash, static_cast<uint32_t>(entries_.size())};
    return {entries_.back().value, true};
  }
  Value& operator[](const HashedName& name) { return insert(name).first; }

  void clear() {
    entries_.clear();
    slots_.assign(kLeastSlots, {});
  }
  void reserve(size_t size) {
    if (2 * size < slots_.size()) return;
    for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(std::bit_ceil((2 * size) + kLeastSlots)))) {
      if (slot.number > 0) slots_[first_place(slot.hash, [](const Slot& /*taken*/) { return false; })] = slot;
    }
  }

 private:
  static constexpr size_t kLeastSlots = 16;

  struct Slot {
    uint32_t hash = 0;
    uint32_t number = 0;  // The entries are counted from 1, and 0 is an empty slot.
  };
  struct Entry {
    std::string_view name;
    Value value;
  };

  /// The first slot from the hash's own onward that matches or is empty.
  size_t first_place(uint32_t hash, auto matches) const {
    size_t place = hash & (slots_.size() - 1);
    while (slots_[place].number > 0 && !matches(slots_[place])) place = (place + 1) & (slots_.size() - 1);
    return place;
  }
  size_t place_of(const HashedName& name) const {
    return first_place(name.hash, [&](const Slot& slot) {
      return slot.hash == name.hash && entries_[slot.number - 1].name == name.text;
    });
  }

  std::pmr::monotonic_buffer_resource memory_;
  std::pmr::deque<Entry> entries_{&memory_};
  std::vector<Slot> slots_;
};

}  // namespace onnx_rewrite
