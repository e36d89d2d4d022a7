#pragma once

#include "plugins/fpga_dla/compiler/sweep.hpp"

// A sweep's weights as real numbers.
namespace tercet::fpga {

/// The weights of one output lane at a time, by step and then input lane. A depthwise filter has one input lane.
class Filter {
 public:
  Filter(const Architecture& architecture, const Sweep& sweep, Mode mode);

  void read(std::int64_t output_lane);

  std::int64_t lanes() const { return lanes_; }
  const std::vector<double>& taps() const { return taps_; }
  /// What the filter slots hold: the taps, or their Winograd transform.
  const std::vector<double>& slots() const { return winograd_ ? transformed_ : taps_; }

 private:
  void gather(const OutputLane& output, std::int64_t first_input);
  void transform();

  std::int64_t c_vec_;
  const Sweep& sweep_;
  bool winograd_;
  std::int64_t lanes_;
  std::int64_t columns_;
  std::vector<double> taps_;
  std::vector<double> transformed_;
};

/// False for filters with a few weights far above the rest, whose rounding the Winograd transform would spread.
bool suits_winograd(const Kernel& kernel);

/// Whether all the weights of each filter have one size.
bool is_binary(const Kernel& kernel);

/// Whether some filter has no weight for a lane that it reads, other than a hole that holds zero.
bool has_zero_weights(const Sweep& sweep);

}  // namespace tercet::fpga
