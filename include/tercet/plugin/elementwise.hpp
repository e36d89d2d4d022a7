#pragma once

#include <vector>

// The kinds of elementwise ops, so that passes and devices need no lists of their own.
namespace tercet {

class Op;

/// On one input.
const std::vector<const Op*>& unary_ops();

/// Those of them that a table with interpolation can stand for: functions of a float that are finite at zero, have no
/// jumps, and do not oscillate.
const std::vector<const Op*>& smooth_ops();

/// On inputs that broadcast.
const std::vector<const Op*>& broadcasting_ops();

}  // namespace tercet
