#include "plugins/fpga_dla/isa/stages.hpp"

namespace tercet::fpga {

Compute as_built(const Architecture& architecture, Compute compute) {
#define TERCET_DLA_BYPASS(name, block, field, cycles) \
  if (!architecture.has_##block) compute.field = {};
  TERCET_DLA_STAGES(TERCET_DLA_BYPASS)
#undef TERCET_DLA_BYPASS
  return compute;
}

Stage last_stage(const Compute& compute) {
  Stage last = Stage::array;
#define TERCET_DLA_NOTE(name, block, field, cycles) \
  if (static_cast<bool>(compute.field)) last = Stage::name;
  TERCET_DLA_STAGES(TERCET_DLA_NOTE)
#undef TERCET_DLA_NOTE
  return last;
}

int stage_cycles(const Compute& compute) {
  int total = 0;
#define TERCET_DLA_ADD(name, block, field, cycles) \
  if (static_cast<bool>(compute.field)) total += (cycles);
  TERCET_DLA_STAGES(TERCET_DLA_ADD)
#undef TERCET_DLA_ADD
  return total;
}

}  // namespace tercet::fpga
