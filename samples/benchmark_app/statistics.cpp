#include "samples/benchmark_app/statistics.hpp"

#include <algorithm>

#include "tools/common/clock.hpp"

namespace tercet::apps {

void Samples::add(double value) {
  ++count_;
  sum_ += value;
  min_ = std::min(min_, value);
  max_ = std::max(max_, value);
  if (kept_.size() < capacity_) {
    kept_.push_back(value);
  } else if (const auto place = std::uniform_int_distribution<std::size_t>(0, count_ - 1)(random_); place < capacity_) {
    kept_[place] = value;
  }
}

double Samples::percentile(int percent) const {
  if (kept_.empty() || percent == 100) return max();
  std::vector<double> values = kept_;
  const auto place = values.begin() + ((values.size() * percent + 99) / 100 - 1);
  std::nth_element(values.begin(), place, values.end());
  return *place;
}

void KernelTimes::add(const std::vector<LayerCounter>& counters) {
  ++inferences_;
  std::map<std::pair<std::string_view, std::string_view>, int> repeats;
  for (const LayerCounter& counter : counters) {
    const std::string& layer = counter.layers.front();
    const auto [place, is_new] = places_.try_emplace(
        {layer, counter.device + ' ' + counter.kernel, repeats[{layer, counter.kernel}]++}, kernels_.size());
    if (is_new) kernels_.push_back({counter});
    KernelTime& kernel = kernels_[place->second];
    kernel.milliseconds.add(to_milliseconds(counter.time));
    if (counter.macs > 0 && counter.time.count() > 0) kernel.gigaflops.add(2.0 * counter.macs / counter.time.count());
  }
}

double KernelTimes::milliseconds_per_inference(const KernelTime& kernel) const {
  return kernel.milliseconds.median() * kernel.milliseconds.count() / inferences_;
}

}  // namespace tercet::apps
