#pragma once

#include "samples/benchmark_app/measurement.hpp"

namespace tercet::apps {

/// Chrome's trace format: a process for each device and a thread for each request. Counters hold only durations, so
/// an inference's kernels lie end to end, and finish with it.
std::string chrome_trace(const std::vector<Measurement>& results);

}  // namespace tercet::apps
