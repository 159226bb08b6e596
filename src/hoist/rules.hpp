// Each rule computes a part of the body for all steps at once, and defines its values. If it does not apply it returns
// false, and defines none. All that the part reads from other parts is there already.

#pragma once

#include "src/hoist/all_steps.hpp"

namespace scanify::hoist {

/// A state that drops its oldest places and appends new ones at each step is a window on all of them.
bool hoist_delay_line(const BodyPart& part, AllSteps& steps);

/// A node that reads windows runs once along their whole line, if it treats every place alike, as a convolution does.
bool hoist_along_line(const NodeProto& node, AllSteps& steps);

/// A layer or a Scan that starts each step from its own last states runs once, over all steps.
bool hoist_recurrence(const BodyPart& part, AllSteps& steps);

}  // namespace scanify::hoist
