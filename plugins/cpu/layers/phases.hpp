#pragma once

#include "plugins/cpu/planner.hpp"
#include "tercet/plugin/window.hpp"

namespace tercet::cpu {

/// An image and its padding, with each square of `stride` x `stride` pixels made one pixel: its channels are by
/// source channel, row and column, and then zeros up to a whole vector. The stride is 2 or 4, on both axes.
/// The window is changed into the one of stride 1 that reads the result.
View split_into_phases(Planner& planner, const View& x, Window& window);

}  // namespace tercet::cpu
