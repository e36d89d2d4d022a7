#pragma once

#include "plugins/cpu/simd/finish.hpp"

namespace tercet::cpu {

/// `out[c]` is the sum over t < depth of `x[t] * weights[c * stride + t]`. Each row of weights has zeros from `depth`
/// up to a whole vector.
void dot_products(const float* x, Index depth, const float* weights, Index stride, Index columns, float* out);

}  // namespace tercet::cpu
