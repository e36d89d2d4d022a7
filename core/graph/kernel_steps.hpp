#pragma once

#include "tercet/plugin/op.hpp"

namespace tercet {

/// Roughly the most that the reference kernel does for these operands, whose sizes are known, and these results. A step
/// is one element read or written, or four multiply-accumulates.
std::uint64_t kernel_steps(const Op& op, const Operands& operands, std::span<const TensorInfo> outputs);

}  // namespace tercet
