#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace tercet {

/// What the FPGA overlay did for a layer.
struct OverlayCounter {
  std::string image;
  /// The layers of a job share out all of its cycles, from its start to its interrupt.
  std::int64_t cycles = 0;
  /// "model", "rtl" or "board".
  std::string cycles_from;
  std::int64_t dram_bytes = 0;
  /// Of the image: every multiplier that does convolution or matrix work, and the clock that it is meant for.
  std::int64_t multipliers = 0;
  double clock_mhz = 0;
  /// Those of `dram_bytes` that are filters.
  std::int64_t weight_bytes = 0;
};

/// One kernel's run in an inference.
struct LayerCounter {
  /// The source model's layers that it computed; never empty.
  std::vector<std::string> layers;
  /// The first op among them.
  std::string op;
  /// The code that ran, such as "winograd_4x4". A reference kernel is "reference".
  std::string kernel;
  std::string device;
  /// Multiply-accumulates of convolutions and matrix products, as the source model counts them.
  std::int64_t macs = 0;
  /// Zero unless the model was compiled with `profiling`. On the overlay it is the cycles at the image's clock.
  std::chrono::nanoseconds time{};
  /// Filled in with or without `profiling`.
  std::optional<OverlayCounter> overlay{};
};

}  // namespace tercet
