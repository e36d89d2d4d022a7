#pragma once

#include "plugins/cpu/planner.hpp"

namespace tercet::cpu {

/// A scalar zero of any type.
View zero(Planner& planner, ElementType type);

/// Adds a step that copies `source` into `target` from `begin` on, and fills the rest with the scalar `fill`.
void plan_padding(Planner& planner, const View& source, const Ints& begin, const View& fill, const View& target);

}  // namespace tercet::cpu
