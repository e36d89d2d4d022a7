#pragma once

#include <vector>

#include "plugins/fpga_dla/emulator/on_chip.hpp"
#include "plugins/fpga_dla/emulator/slab.hpp"

namespace tercet::fpga {

/// Passes the slab through Norm, activation, eltwise and clamp, in place, on the threads of the current TBB arena.
/// True if a result overflowed.
bool run_crossbar(const OnChip& chip, const Compute& compute, const Slab& slab);

/// The crossbar's last block. It takes a compute's words in order.
class PoolBlock {
 public:
  PoolBlock(const Compute& compute, int lanes);

  void add(const Half* word);
  /// The word of the group so far. The next `add` starts another group.
  const Half* finish();
  bool overflowed() const { return round_.overflowed(); }

 private:
  const Compute* compute_;
  std::vector<Half> word_;
  std::vector<std::uint64_t> sums_;
  bool is_empty_ = true;
  Rounder round_;
};

}  // namespace tercet::fpga
