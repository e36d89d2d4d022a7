#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace tercet {

/// One inference of a model on one image of the FPGA overlay. All but `error` is modelled.
struct ImageRank {
  std::string image{};
  /// Such as "fp16", "fp11" or "binary".
  std::string format{};
  /// Why the model does not run with this image; empty if it does.
  std::string fault{};
  /// The overlay's part of the multiply-accumulates, from 0 to 1.
  double share = 0;
  /// Of all the overlay's jobs.
  std::int64_t cycles = 0;
  /// Those cycles at the image's clock, and `host_seconds`.
  double seconds = 0;
  /// A rough figure for what is left to the host.
  double host_seconds = 0;
  /// What takes most of the time, such as "array", "memory" or "host".
  std::string bound{};
  /// Read from the overlay's memory.
  std::int64_t weight_bytes = 0;
  /// The largest relative L2 distance of a sample's output from f32's; none without samples.
  std::optional<double> error{};
  /// Whether compiling with the same options and no image takes this one.
  bool is_chosen = false;
};

}  // namespace tercet
