#pragma once

#include "tercet/plugin/op.hpp"

/// Ops that few networks have, and that run on their reference kernels. The notes of ops.hpp hold here too.
namespace tercet::ops {

/// (x [..., 2], axes): the discrete Fourier transform of complex numbers, and its inverse. A negative axis counts from
/// the end of the complex tensor.
extern const Op DFT, IDFT;
/// (x[, axis]) -> values, first indices, inverse indices, counts; sorted, index_element_type, count_element_type.
/// With no axis, `x` is flattened. The axis is constant.
extern const Op Unique;

// OpenVINO has none of these, so they are saved under the version "tercet1".
extern const Op BitCast;       ///< destination_type, which is as wide
extern const Op CumProd;       ///< as CumSum
extern const Op LogCumSumExp;  ///< axis
extern const Op Determinant;   ///< of each square matrix in the last two axes

}  // namespace tercet::ops
