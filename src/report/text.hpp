#pragma once

#include <ostream>

#include "scanify/report.hpp"

// The report for people.
namespace scanify {

/// What each node was and became, and the states that were exposed.
void print_summary(const Report& report, std::ostream& out);
void print_verification(const Verification& verification, std::ostream& out);
void print_files(const Report& report, std::ostream& out);

}  // namespace scanify
