#pragma once

#include "plugins/cpu/planner.hpp"
#include "plugins/cpu/simd/normalize.hpp"

// Norms whose terms do not lie side by side, or are too few to fill a vector. Each plans the current layer and gives
// true, or gives false and does nothing.
namespace tercet::cpu {

/// For instance and group norms on channels last.
bool plan_standardized_columns(Planner& planner, const Ints& axes, Standardization how);
/// For a softmax over a few classes at each of many places.
bool plan_softmax_columns(Planner& planner, Index axis);

}  // namespace tercet::cpu
