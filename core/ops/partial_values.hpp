#pragma once

#include "core/ops/common.hpp"

// How rules carry the known elements of shape arithmetic. Each function sets `output.partial_value` if the tensors
// are short lists of integers or booleans. It runs the op's own kernel, with a stand-in for each unknown element.
namespace tercet {

/// For an op whose output is known where all of its inputs are.
void track_elementwise(const Kernel& kernel, const Operands& operands, TensorInfo& output);

/// For an op that moves the elements of its first `data_count` inputs, as its other inputs direct.
void track_movement(const Kernel& kernel, const Operands& operands, std::size_t data_count, TensorInfo& output);

}  // namespace tercet
