#pragma once

#include "plugins/cpu/layers/kernels.hpp"
#include "plugins/cpu/layers/panels.hpp"

namespace tercet::cpu {

/// A MatMul of one row with constant weights. Its time is that of fetching them, so it leaves out the rows of
/// weights that meet a zero: after a ReLU, about half.
Kernel vector_product(const MatrixSource& source, Index columns, const Tensor& weights, const Compilation& compilation);

/// The same for a few long columns, whose panel would be one chain of dependent sums; none for any other sizes.
std::optional<Kernel> column_dots(const MatrixSource& source, Index columns, const Tensor& weights,
                                  const Compilation& compilation);

}  // namespace tercet::cpu
