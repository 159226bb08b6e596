#include "src/scan/tidy/tidy.hpp"

#include "src/scan/body.hpp"

namespace scanify {

void tidy(Scan& scan, NodeFactory& outer) {
  bypass_no_ops(scan, outer);
  drop_unchanged_states(scan, outer);
  remove_dead_code(scan);
  hoist_invariants(scan, outer);
  merge_slices(scan, outer);
  hoist_projections(scan, outer);
}

}  // namespace scanify
