#pragma once

#include "plugins/fpga_dla/isa/instruction.hpp"

// What follows from the list of the crossbar's stages.
namespace tercet::fpga {

/// A result meets them in this order.
enum class Stage : std::uint8_t {
  array,
#define TERCET_DLA_NAME(name, block, field, cycles) name,
  TERCET_DLA_STAGES(TERCET_DLA_NAME)
#undef TERCET_DLA_NAME
};

/// The compute with each stage bypassed whose block the image was built without.
Compute as_built(const Architecture& architecture, Compute compute);

/// The last that is not bypassed.
Stage last_stage(const Compute& compute);

/// Those of the stages that are not bypassed, added up.
int stage_cycles(const Compute& compute);

}  // namespace tercet::fpga
