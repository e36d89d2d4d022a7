#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

namespace tercet {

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
  /// Zero unless the model was compiled with `profiling`.
  std::chrono::nanoseconds time{};
};

}  // namespace tercet
