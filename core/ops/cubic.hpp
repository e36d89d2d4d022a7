#pragma once

namespace tercet {

/// Keys's cubic filter at a distance that is not negative. `slope` is its slope at distance 1.
inline double cubic_weight(double distance, double slope) {
  if (distance <= 1) return ((slope + 2) * distance - (slope + 3)) * distance * distance + 1;
  return distance < 2 ? slope * (((distance - 5) * distance + 8) * distance - 4) : 0;
}

}  // namespace tercet
