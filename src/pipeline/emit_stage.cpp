#include "src/emit/emit_scan.hpp"
#include "src/pipeline/stages.hpp"

namespace scanify {
namespace {

void fall_back_on_declared_length(Scan& scan, const Recurrence& it) {
  const auto declared = it.job.declared_lengths.find({it.entry.location, it.entry.name});
  if (is_known(scan.steps) || declared == it.job.declared_lengths.end()) return;
  scan.steps = declared->second;
  it.warn(fmt::format("unrolled for the {} that value_info declares, which could not be confirmed",
                      counted(declared->second, "step")));
}

}  // namespace

void emit_stage(Scan scan, Recurrence& recurrence) {
  if (scan.states.empty() && scan.outputs.empty()) return;
  NodeFactory& factory = *recurrence.factory;
  if (recurrence.is_unrolled()) {
    fall_back_on_declared_length(scan, recurrence);
    const Obstacle obstacle = recurrence.job.unroller.obstacle(scan, factory.scope());
    if (!obstacle) {
      recurrence.job.unroller.emit(scan, factory);
      return;
    }
    // It is written as a Scan for now. The refusal stands only if an output turns out to depend on it.
    recurrence.entry.outcome = Outcome::refused;
    recurrence.entry.reason = obstacle->reason;
  }
  emit_scan(std::move(scan), factory);
}

}  // namespace scanify
