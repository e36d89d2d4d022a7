#pragma once

#include "plugins/cpu/simd/gemm.hpp"

namespace tercet::cpu {

/// Whether the chosen vector unit has a kernel for it. Whether that is fast is another matter.
bool has_kernel_for(Arithmetic arithmetic);

/// `multiply_panel` for the arithmetics on scaled operands.
void multiply_scaled_panel(const PanelProduct& product);

}  // namespace tercet::cpu
