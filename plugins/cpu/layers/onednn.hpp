#pragma once

#include "plugins/cpu/layers/kernels.hpp"

// The layers that oneDNN runs. All need constant weights. With the precision bf16, they multiply in that.
namespace tercet::cpu {

/// Whether the processor has instructions for bf16.
bool has_bf16();

/// Any convolution, transposed or not.
Kernel onednn_convolution(const Node& node, const Compilation& compilation);
/// For a left operand that is not transposed, and one matrix of weights.
Kernel onednn_matmul(const Node& node, const Compilation& compilation);

}  // namespace tercet::cpu
