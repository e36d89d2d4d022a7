#pragma once

#include "plugins/cpu/planner.hpp"

namespace tercet::cpu {

/// A scalar zero of any type.
View zero(Planner& planner, ElementType type);

/// Adds a step that copies `source` into `target` from `begin` on, and fills the rest with the scalar `fill`.
void plan_padding(Planner& planner, const View& source, const Ints& begin, const View& fill, const View& target);

/// `source`, [batch, channels, spatial...], with zeros around it, from `begin` on in a new tensor of this shape.
/// The result has its channels last, or with `planar` its lines of pixels.
View pad_for_convolution(Planner& planner, const View& source, const Ints& begin, const Shape& shape, bool planar);

}  // namespace tercet::cpu
