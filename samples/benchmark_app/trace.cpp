#include "samples/benchmark_app/trace.hpp"

#include <fmt/format.h>

#include "tools/common/clock.hpp"
#include "tools/common/report.hpp"

namespace tercet::apps {
namespace {

struct Track {
  std::int64_t process;
  std::int64_t thread;

  Record label(const std::string& what, const std::string& name) const {
    return {{"name", what}, {"ph", "M"}, {"pid", process}, {"tid", thread}, {"args", Record{{"name", name}}}};
  }

  Record span(const std::string& name, const std::string& category, double start_ms, double ms, Record details) const {
    return {{"name", name},  {"cat", category},       {"ph", "X"},        {"pid", process},
            {"tid", thread}, {"ts", start_ms * 1000}, {"dur", ms * 1000}, {"args", std::move(details)}};
  }
};

void add_inference(std::vector<Record>& events, const Track& track, const TracedInference& inference) {
  events.push_back(track.span("inference", "request", inference.start_ms, inference.latency_ms, {}));
  double kernels_ms = 0;
  for (const LayerCounter& counter : inference.counters) kernels_ms += to_milliseconds(counter.time);
  // Modelled times, or those of a device's own clock, may add up to more than the host saw.
  const double squeeze = kernels_ms > inference.latency_ms ? inference.latency_ms / kernels_ms : 1;
  double time = inference.start_ms + inference.latency_ms - kernels_ms * squeeze;
  for (const LayerCounter& counter : inference.counters) {
    const double ms = to_milliseconds(counter.time) * squeeze;
    events.push_back(track.span(counter.layers.front(), counter.device, time, ms, counter_record(counter)));
    time += ms;
  }
}

}  // namespace

std::string chrome_trace(const std::vector<Measurement>& results) {
  std::vector<Record> events;
  for (std::int64_t process = 1; const Measurement& result : results) {
    events.push_back(Track{process, 0}.label("process_name", result.device));
    for (std::int64_t request = 1; request <= result.requests; ++request) {
      events.push_back(Track{process, request}.label("thread_name", fmt::format("request {}", request)));
    }
    for (const TracedInference& inference : result.trace)
      add_inference(events, {process, inference.request + 1}, inference);
    ++process;
  }
  return to_json({{"traceEvents", std::move(events)}});
}

}  // namespace tercet::apps
