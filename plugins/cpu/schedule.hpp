#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "plugins/cpu/layer.hpp"
#include "plugins/cpu/row_kernel.hpp"
#include "plugins/cpu/simd/arithmetic.hpp"
#include "tercet/plugin/arena_layout.hpp"

namespace tercet::cpu {

struct Step {
  /// Null for a view, and in a pipeline for all steps but the first: those are there for the counters.
  StepFunction run;
  const Layer* layer;
  std::string_view kernel;
  Index macs = 0;
  Arithmetic arithmetic = Arithmetic::plain;
};

/// A network's work for one set of sizes.
struct Schedule {
  std::vector<Step> steps;
  /// By buffer: the inputs, the outputs, and then constants, whose places are known, among the arena's.
  std::vector<std::byte*> buffers;
  std::vector<std::size_t> arena_buffers;
  ArenaLayout arena;
  /// For each worker.
  std::size_t scratch_bytes = 0;
  /// Roughly what the steps hold.
  std::size_t table_bytes = 0;
};

/// A schedule whose steps are known, and whose memory is not yet laid out.
struct DraftSchedule : Schedule {
  struct Notes {
    /// The number of the step's layer, by which lives are counted.
    std::size_t time;
    std::unique_ptr<RowKernel> rows;
  };

  /// By step.
  std::vector<Notes> notes;
  /// By buffer; only those of the arena have bytes.
  std::vector<BufferLife> lives;
};

/// Joins steps into pipelines where that pays, and lays out the arena.
Schedule finish_schedule(DraftSchedule draft, int threads);

}  // namespace tercet::cpu
