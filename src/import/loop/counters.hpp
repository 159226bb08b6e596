#pragma once

#include <unordered_map>

#include "src/scan/scan.hpp"

namespace scanify {

/// The values that hold the step's number plus a constant, each with that constant.
using Counters = std::unordered_map<std::string, int64_t>;

/// `iteration` holds the step's number itself, from 0.
Counters find_counters(const Scan& scan, const std::string& iteration, Scope& body);

/// The whole number, or the symbolic size, that a value of one element holds.
Size whole_number(const std::string& name, Scope& scope);

}  // namespace scanify
