#include "src/emit/native/readers.hpp"

#include <algorithm>

#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/graph/operators.hpp"

namespace scanify::native {
namespace {

constexpr size_t kMostRearrangements = 64;

/// It gives nothing if any other node computes with the value.
std::optional<std::vector<const NodeProto*>> wheres_that_pick(const std::string& name, Graph& graph) {
  std::vector<const NodeProto*> wheres;
  std::vector<std::string> names{name};
  for (size_t at = 0; at < names.size(); ++at) {
    const std::string value = names[at];
    if (graph.is_output(value) || at > kMostRearrangements) return std::nullopt;
    for (const NodeProto* reader : graph.consumers(value)) {
      if (std::ranges::count(reader->input(), value) != 1) return std::nullopt;
      if (is_op(*reader, "Where") && input_of(*reader, 1) == value) {
        wheres.push_back(reader);
      } else if (only_moves_elements(*reader) && reader->input(0) == value) {
        names.insert(names.end(), reader->output().begin(), reader->output().end());
      } else if (!is_op(*reader, "Shape")) {
        return std::nullopt;
      }
    }
  }
  return wheres;
}

}  // namespace

bool is_read_only_through_mask(const Scan::ScannedTensor& output, const Layout& layout,
                               const std::vector<FoundCell>& cells, Graph& graph) {
  const auto wheres = graph.defines(output.whole) ? wheres_that_pick(output.whole, graph) : std::nullopt;
  const std::vector<Part::Axis> axes{{kTime}, {kBatch}, {kColumns}};
  const auto picks_by_mask = [&](const NodeProto* where) {
    const std::optional<Part> picked = part_of(where->input(1), axes, graph);
    const std::optional<Part> condition = broadcast_part(where->input(0), axes, graph);
    if (!picked || !condition || graph.fact(output_of(*where, 0)).rank() != 3) return false;
    const std::vector<Part> history = history_of(*picked, graph);
    const auto source = std::ranges::find(history, output.whole, &Part::name);
    if (source == history.end()) return false;
    const bool is_reversed = source->is_reversed_in(kTime) != output.backward;
    const Part used_mask = origin_of(is_reversed ? condition->reversed_in(kTime) : *condition, graph);
    for (size_t place = 0; place < layout.parts.size(); ++place) {
      std::vector<Part::Axis> axes = layout.first.axes;
      if (layout.parts_axis) axes[*layout.parts_axis].start = static_cast<int64_t>(place);
      axes.insert(axes.begin() + checked_axis(output.axis, std::ssize(axes) + 1),
                  {.direction = kTime, .is_reversed = source->is_reversed_in(kTime)});
      const std::optional<Mask>& mask = cells[layout.parts[place].cell].mask;
      if (part_of(output.whole, axes, graph) == *source) return mask == Mask{used_mask};
    }
    return false;
  };
  return wheres && std::ranges::all_of(*wheres, picks_by_mask);
}

}  // namespace scanify::native
