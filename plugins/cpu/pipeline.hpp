#pragma once

#include <span>

#include "plugins/cpu/row_kernel.hpp"

namespace tercet::cpu {

/// Steps that run together, a band of rows at a time. Each thread takes its share of the last one's rows through
/// all of them, so what passes between them stays in that thread's cache and never needs room in the arena.
/// Where windows overlap, two threads compute the same rows.
class Pipeline {
 public:
  /// Each stage but the first reads the dense output of the one before it, and nothing else does.
  /// `steps` numbers them for the counters. The windows start `scratch_offset` bytes into each worker's scratch.
  Pipeline(std::span<const RowKernel* const> stages, std::span<const std::size_t> steps, int threads,
           Index scratch_offset);

  Index scratch_end() const { return scratch_end_; }
  std::size_t table_bytes() const;

  void operator()(const Frame& frame) const;

 private:
  struct Stage {
    std::function<void(const Frame&, Span, int)> run;
    std::size_t buffer;
    Index row_bytes;
    Index window_offset;
    /// Counted from the first stage's.
    std::size_t counter;
  };
  /// One stage's work on one band.
  struct Turn {
    Span rows;
    /// The row at the start of the stage's window.
    Index origin = 0;
    /// Rows that must first move to the start of the window, and from how many rows in.
    Index kept = 0;
    Index kept_from = 0;
  };

  void run_share(Frame frame, std::span<const Turn> turns, int worker) const;

  std::vector<Stage> stages_;
  /// By thread, then band, then stage.
  std::vector<std::vector<Turn>> turns_;
  Index scratch_end_;
};

/// Cuts stages that could all be one pipeline into the groups with the lowest modelled time, and gives their
/// lengths. A group of one runs as its own step does.
std::vector<std::size_t> choose_pipelines(std::span<const RowKernel* const> stages, int threads);

}  // namespace tercet::cpu
