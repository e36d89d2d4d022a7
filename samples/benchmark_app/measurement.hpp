#pragma once

#include <string>
#include <vector>

#include "samples/benchmark_app/statistics.hpp"
#include "samples/benchmark_app/workload.hpp"
#include "tools/common/overlay_totals.hpp"

namespace tercet::apps {

struct ShapeTimes {
  std::string name;
  /// The first inference with these shapes.
  double first_ms = 0;
  Samples latency{4096};
};

struct TracedInference {
  std::int64_t request;
  /// From the start of the timed loop.
  double start_ms;
  double latency_ms;
  std::vector<LayerCounter> counters;
};

/// All that is measured of one device. Times are in milliseconds.
struct Measurement {
  std::string device;
  CompileOptions options;
  int requests = 1;
  double read_ms = 0;
  double compile_ms = 0;

  /// Of the first feed.
  std::vector<Tensor> outputs;
  /// For each shape group; never empty once measured.
  std::vector<ShapeTimes> shapes;
  Samples latency{100'000};
  double duration_ms = 0;
  std::int64_t frames = 0;
  KernelTimes kernels;
  /// The counters of each request's last inference.
  std::vector<std::vector<LayerCounter>> last_counters;
  /// The first inferences, if a trace is wanted.
  std::vector<TracedInference> trace;
  /// Of the last warm-up inference.
  std::optional<OverlayTotals> overlay;

  double first_ms() const { return shapes.front().first_ms; }
  double frames_per_second() const { return frames * 1000 / duration_ms; }
};

/// Runs each shape once on each of `result.requests` requests, then the timed loop, and fills in the rest of `result`.
void measure(const Settings& settings, const CompiledModel& compiled, const Workload& workload, Measurement& result);

}  // namespace tercet::apps
