#include "src/scan/forward.hpp"

namespace scanify {
namespace {

Value with_axis_moved(const Value& value, int64_t rank, int64_t from, int64_t to, NodeFactory& f) {
  if (from == to) return value;
  if (rank < 1) fail("it runs along axis {} of a tensor whose rank is unknown", from + to);
  return f.move_axis(value, rank, from, to);
}

}  // namespace

void run_forward_along_first_axis(Scan& scan, NodeFactory& outer) {
  for (Scan::ScannedTensor& input : scan.inputs) {
    Value whole =
        with_axis_moved(outer.value(input.whole), input.fact.rank() + 1, std::exchange(input.axis, 0), 0, outer);
    if (std::exchange(input.backward, false)) whole = outer.reverse(whole, 0);
    if (scan.is_not_padding == input.whole) scan.is_not_padding = whole.name;
    input.whole = whole.name;
  }
  for (Scan::ScannedTensor& output : scan.outputs) {
    if (output.axis == 0 && !output.backward) continue;
    Value whole = outer.promise("all_steps", scan.fact_of_all_steps(output));
    const std::string name = std::exchange(output.whole, whole.name);
    if (std::exchange(output.backward, false)) whole = outer.reverse(whole, 0);
    outer.bind(with_axis_moved(whole, output.fact.rank() + 1, 0, std::exchange(output.axis, 0), outer), name);
  }
}

}  // namespace scanify
