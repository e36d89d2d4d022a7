#pragma once

#include <array>

#include "tercet/plugin/attributes.hpp"

// Which elements GridSample and ROIAlign read, and with which weights. Reference kernels and devices share these.
namespace tercet {

/// The elements along one axis that make up one sample. A sample outside the picture may have none.
struct SampleTaps {
  int count = 0;
  std::array<std::int64_t, 4> sources{};
  std::array<double, 4> weights{};

  void add(double source, double weight) {
    sources[count] = static_cast<std::int64_t>(source);
    weights[count++] = weight;
  }
};

/// One axis of a GridSample's input.
class GridAxis {
 public:
  GridAxis(const Attributes& attributes, std::int64_t size);

  /// -1 and 1 are the ends of the axis.
  SampleTaps taps_at(double coordinate) const;

 private:
  double padded(double x) const;

  bool nearest_, bicubic_, pads_with_zeros_, reflects_;
  double last_;
  /// How far the ends of the axis lie outside the centres of its first and last elements.
  double margin_;
};

inline constexpr std::int64_t max_samples_per_bin = 16'384;

/// The samples of each of a ROIAlign's bins along one axis of a box.
std::vector<std::vector<SampleTaps>> bin_samples(const Attributes& attributes, double start, double end,
                                                 std::int64_t bins, std::int64_t size);

}  // namespace tercet
