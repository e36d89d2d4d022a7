#pragma once

#include <unordered_map>

#include "tercet/plugin/graph.hpp"

namespace tercet {

/// Seeded f32 weights for a bare definition. They keep activations near 1 at any depth, since overflow and subnormal
/// numbers would spoil a timing.
class RandomWeights {
 public:
  /// For a convolution or matrix product that reads `x`, and sums `fan_in` products for each result.
  Tensor kernel(const Shape& shape, std::int64_t fan_in, Value x);
  /// Near 0: a bias, a mean, a slope.
  Tensor offsets(const Shape& shape) { return uniform(shape, 0, 0.1F); }
  /// Near 1: a scale, a variance.
  Tensor factors(const Shape& shape) { return uniform(shape, 1, 0.1F); }

 private:
  struct Spread {
    double mean = 0;
    double variance = 1;
  };

  Tensor uniform(const Shape& shape, float middle, float reach);
  /// An estimate, from the layers since the last product.
  Spread spread_of(Value x, int depth);
  Spread estimate(const Node& node, int depth);

  std::uint64_t state_ = 1;
  std::unordered_map<const Node*, Spread> spreads_;
};

}  // namespace tercet
