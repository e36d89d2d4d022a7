#pragma once

#include "plugins/fpga_dla/compiler/scheduling/tile.hpp"

namespace tercet::fpga {

/// Places that an instruction touches. In `memory` they are storages, by index. The two rings count on for ever.
struct Access {
  enum class Space : std::uint8_t { buffer, memory, filter_ring, bias_ring, table };

  Space space;
  Range range;
};

/// Takes instructions in an order in which they could run one at a time, and overlaps the loads with the computes.
class Stream {
 public:
  explicit Stream(const Architecture& architecture) : architecture_(architecture) {}

  /// It must follow every compute so far that has one of these accesses, and is needed by the next.
  void add_load(const Load& load, std::size_t pass, std::initializer_list<Access> conflicts);
  /// `accesses` has all that it uses on chip, and what it writes in memory.
  void add_compute(const Compute& compute, std::size_t pass, std::vector<Access> accesses);

  /// Empties the stream, and gives its loads of filters, biases and tables as a job.
  std::vector<Instruction> take_weight_loads();

  /// Sets the instructions and their passes. Each load starts as early as it can without holding up a compute.
  void finish(Program& program) const;

 private:
  struct PendingLoad {
    Load load;
    std::size_t pass;
    /// How many computes must have ended.
    std::size_t computes_before;
  };
  struct PendingCompute {
    Compute compute;
    std::size_t pass;
    std::size_t loads_before;
    std::vector<Access> accesses;
  };

  const Architecture& architecture_;
  std::vector<PendingLoad> loads_;
  std::vector<PendingCompute> computes_;
};

}  // namespace tercet::fpga
