#pragma once

#include "plugins/cpu/planner.hpp"
#include "tercet/plugin/window.hpp"

namespace tercet::cpu {

/// A scalar zero of any type.
View zero(Planner& planner, ElementType type);

/// Adds a step that copies `source` into `target` from `begin` on, and fills the rest with the scalar `fill`.
void plan_padding(Planner& planner, const View& source, const Ints& begin, const View& fill, const View& target);

/// `source`, [batch, channels, spatial...], with zeros around it, from `begin` on in a new tensor of this shape.
/// The result has its channels last, or with `planar` its lines of pixels.
View pad_for_convolution(Planner& planner, const View& source, const Ints& begin, const Shape& shape, bool planar);

/// The length of a spatial axis with the padding that the window reads written out.
Index padded_size(const Window& window, std::size_t axis);

/// How a window walks an input whose padding is written out.
struct WindowViews {
  /// Where each window starts, as [batch, output positions...].
  View pixels;
  /// Its taps, counted from there.
  View taps;

  static WindowViews of(const View& padded, const Window& window);
};

}  // namespace tercet::cpu
