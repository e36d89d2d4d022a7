#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <random>
#include <string>
#include <tuple>
#include <vector>

#include "tercet/layer_counter.hpp"

namespace tercet::apps {

/// Measured values in bounded memory. The count, mean and extremes are exact. So are percentiles up to `capacity`
/// values; past it they come from a uniform sample of that size.
class Samples {
 public:
  explicit Samples(std::size_t capacity) : capacity_(capacity) {}

  void add(double value);

  std::int64_t count() const { return count_; }
  /// These are 0 while there are no values.
  double mean() const { return count_ == 0 ? 0 : sum_ / count_; }
  double min() const { return count_ == 0 ? 0 : min_; }
  double max() const { return max_; }
  /// The least value that `percent` of all do not exceed.
  double percentile(int percent) const;
  double median() const { return percentile(50); }
  /// All values, or the sample of them.
  const std::vector<double>& kept() const { return kept_; }

 private:
  std::size_t capacity_;
  std::vector<double> kept_;
  std::minstd_rand random_{1};
  std::int64_t count_ = 0;
  double sum_ = 0;
  double min_ = std::numeric_limits<double>::infinity();
  double max_ = 0;
};

/// One step of the model over a whole run.
struct KernelTime {
  static constexpr std::size_t capacity = 1024;

  LayerCounter first;
  Samples milliseconds{capacity};
  Samples gigaflops{capacity};
};

/// Gathers the counters of many inferences, whose kernels may differ with their shapes.
class KernelTimes {
 public:
  void add(const std::vector<LayerCounter>& counters);

  /// In the order in which they first ran.
  const std::vector<KernelTime>& kernels() const { return kernels_; }
  /// The kernel's median, weighted by the share of the inferences in which it ran.
  double milliseconds_per_inference(const KernelTime& kernel) const;

 private:
  /// The first layer, the device and its kernel, and how often the same inference has had those already.
  using Key = std::tuple<std::string, std::string, int>;

  std::map<Key, std::size_t> places_;
  std::vector<KernelTime> kernels_;
  std::int64_t inferences_ = 0;
};

}  // namespace tercet::apps
