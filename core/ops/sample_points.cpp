#include "tercet/plugin/sample_points.hpp"

#include <algorithm>
#include <cmath>

#include "core/ops/cubic.hpp"
#include "tercet/plugin/fail.hpp"

namespace tercet {

GridAxis::GridAxis(const Attributes& attributes, std::int64_t size)
    : nearest_(attributes.text("mode") == "nearest"),
      bicubic_(attributes.text("mode") == "bicubic"),
      pads_with_zeros_(attributes.text("padding_mode") == "zeros"),
      reflects_(attributes.text("padding_mode") == "reflection"),
      last_(static_cast<double>(size - 1)),
      margin_(attributes.flag("align_corners") ? 0 : 0.5) {}

SampleTaps GridAxis::taps_at(double coordinate) const {
  double x = (coordinate + 1) / 2 * (last_ + 2 * margin_) - margin_;
  if (!bicubic_) x = padded(x);
  SampleTaps taps;
  const auto add = [&](double place, double weight) {
    const double source = padded(place);
    if (source >= 0 && source <= last_) taps.add(source, weight);
  };
  const double below = std::floor(x);
  if (nearest_) {
    add(std::nearbyint(x), 1);
  } else if (bicubic_) {
    for (int tap = -1; tap <= 2; ++tap) add(below + tap, cubic_weight(std::abs(below + tap - x), -0.75));
  } else {
    add(below, 1 - (x - below));
    add(below + 1, x - below);
  }
  return taps;
}

double GridAxis::padded(double x) const {
  if (pads_with_zeros_) return x;
  const double length = last_ + 2 * margin_;
  if (reflects_ && length > 0) x = std::abs(std::remainder(x + margin_, 2 * length)) - margin_;
  return std::clamp(x, 0.0, last_);
}

std::vector<std::vector<SampleTaps>> bin_samples(const Attributes& attributes, double start, double end,
                                                 std::int64_t bins, std::int64_t size) {
  const std::string& mode = attributes.text("aligned_mode");
  const auto scale = static_cast<float>(attributes.real("spatial_scale"));
  const auto place = [&](double x) {
    return static_cast<float>(mode == "half_pixel" ? x + 0.5 : x) * scale - (mode == "asymmetric" ? 0 : 0.5F);
  };
  const float length = place(end) - place(start);
  const double bin = (mode == "asymmetric" ? std::max(length, 1.0F) : length) / static_cast<float>(bins);
  const auto ratio = static_cast<double>(attributes.integer("sampling_ratio"));
  const double count = ratio > 0 ? ratio : std::ceil(bin);
  if (!(count <= max_samples_per_bin)) {
    fail("a box from {} to {} is past the limit of {} samples along a bin", start, end, max_samples_per_bin);
  }

  const auto last = static_cast<double>(size - 1);
  std::vector<std::vector<SampleTaps>> samples(bins);
  for (std::int64_t index = 0; index < bins; ++index) {
    for (int step = 0; step < count; ++step) {
      SampleTaps& taps = samples[index].emplace_back();
      const double x = place(start) + (static_cast<double>(index) + (step + 0.5) / count) * bin;
      if (std::isnan(x) || x < -1 || x > last + 1) continue;
      const double inside = std::clamp(x, 0.0, last);
      const double below = std::floor(inside);
      taps.add(below, 1 - (inside - below));
      taps.add(std::min(below + 1, last), inside - below);
    }
  }
  return samples;
}

}  // namespace tercet
