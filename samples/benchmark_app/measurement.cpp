#include "samples/benchmark_app/measurement.hpp"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <thread>

#include "tools/common/clock.hpp"
#include "tools/common/progress.hpp"

namespace tercet::apps {
namespace {

constexpr std::size_t max_traced_inferences = 100;

/// A request, and what it is running.
struct Slot {
  InferRequest request;
  int number;
  const Feed* feed = nullptr;
  Clock::time_point start{};

  void load(const Feed& next) {
    if (feed == &next) return;
    feed = &next;
    for (std::size_t input = 0; input < next.tensors.size(); ++input) request.set_input(input, next.tensors[input]);
  }
};

/// A latency runs from just before the call that starts an inference to its end; all bookkeeping lies outside.
class TimedLoop {
 public:
  TimedLoop(const Settings& settings, const Workload& workload, Measurement& result)
      : workload_(workload),
        result_(result),
        iterations_(std::max<std::int64_t>(settings.iterations, settings.seconds > 0 ? workload.feeds.size() : 1)),
        duration_ms_(settings.seconds * 1000),
        max_rate_(settings.max_rate),
        traces_(!settings.trace.empty()) {}

  double share_done() const {
    return std::min(static_cast<double>(started_) / iterations_,
                    duration_ms_ > 0 ? milliseconds_since(start_) / duration_ms_ : 1);
  }

  void run_sync(Slot& slot) {
    for (const Feed* feed = next_feed(start_); feed != nullptr;) {
      prepare(slot, *feed);
      slot.request.infer();
      feed = record(slot, Clock::now());
    }
  }

  /// Each request starts itself again from its callback, so that none waits for this thread.
  void run_async(std::vector<Slot>& slots) {
    std::vector<const Feed*> first_feeds;
    for (Slot& slot : slots) {
      first_feeds.push_back(next_feed(start_));
      slot.request.set_callback([this, &slot](std::exception_ptr error) {
        const auto end = Clock::now();
        std::unique_lock lock(mutex_);
        failed_ = failed_ || error;
        const Feed* const feed = failed_ ? nullptr : record(slot, end);
        lock.unlock();
        start(slot, feed);
      });
    }
    // The callbacks use this object, so no error may leave before all have ended.
    std::exception_ptr failure;
    const auto attempt = [&failure](const auto& action) {
      try {
        action();
      } catch (...) {
        failure = std::current_exception();
      }
    };
    for (std::size_t index = 0; index < slots.size(); ++index)
      attempt([&] { start(slots[index], first_feeds[index]); });
    for (Slot& slot : slots) attempt([&slot] { slot.request.wait(); });
    if (failure) std::rethrow_exception(failure);
  }

 private:
  void prepare(Slot& slot, const Feed& feed) {
    slot.load(feed);
    if (max_rate_ > 0) {
      std::this_thread::sleep_until(start_ + std::chrono::duration<double>((paced_frames_ += feed.frames) / max_rate_));
    }
    slot.start = Clock::now();
  }

  void start(Slot& slot, const Feed* feed) {
    if (feed == nullptr) return;
    prepare(slot, *feed);
    slot.request.start_async();
  }

  /// Null once both the count and the time are reached.
  const Feed* next_feed(Clock::time_point now) {
    const std::int64_t started = started_.load(std::memory_order_relaxed);
    if (started >= iterations_ && to_milliseconds(now - start_) >= duration_ms_) return nullptr;
    started_.store(started + 1, std::memory_order_relaxed);
    return &workload_.feeds[started % workload_.feeds.size()];
  }

  /// Counts an inference that ended, and gives the slot's next feed.
  const Feed* record(const Slot& slot, Clock::time_point end) {
    const double latency = to_milliseconds(end - slot.start);
    result_.latency.add(latency);
    if (result_.shapes.size() > 1) result_.shapes[slot.feed->group].latency.add(latency);
    result_.frames += slot.feed->frames;
    result_.duration_ms = std::max(result_.duration_ms, to_milliseconds(end - start_));
    if (result_.options.profiling) result_.kernels.add(slot.request.counters());
    if (traces_ && result_.trace.size() < max_traced_inferences) {
      result_.trace.push_back({slot.number, to_milliseconds(slot.start - start_), latency, slot.request.counters()});
    }
    return next_feed(end);
  }

  const Workload& workload_;
  Measurement& result_;
  const std::int64_t iterations_;
  const double duration_ms_;
  const double max_rate_;
  const bool traces_;
  std::atomic<std::int64_t> paced_frames_ = 0;
  const Clock::time_point start_ = Clock::now();
  /// Atomic for the progress bar.
  std::atomic<std::int64_t> started_ = 0;
  std::mutex mutex_;
  bool failed_ = false;
};

void warm_up(std::vector<Slot>& slots, const CompiledModel& compiled, const Workload& workload, Measurement& result) {
  const Progress progress("First inferences");
  for (Slot& slot : slots) {
    for (const ShapeGroup& group : workload.shape_groups) {
      slot.load(workload.feeds[group.first_feed]);
      const auto start = Clock::now();
      slot.request.infer();
      const double milliseconds = milliseconds_since(start);
      if (&slot == slots.data()) result.shapes.push_back({group.name, milliseconds});
      while (result.outputs.size() < compiled.outputs().size()) {
        result.outputs.push_back(slot.request.output(result.outputs.size()).clone());
      }
    }
  }
}

}  // namespace

void measure(const Settings& settings, const CompiledModel& compiled, const Workload& workload, Measurement& result) {
  std::vector<Slot> slots;
  slots.reserve(result.requests);
  for (int index = 0; index < result.requests; ++index) slots.push_back({compiled.create_infer_request(), index});
  warm_up(slots, compiled, workload, result);

  result.overlay = OverlayTotals::of(slots.front().request.counters());

  TimedLoop loop(settings, workload, result);
  const Progress progress("Measuring", [&loop] { return loop.share_done(); });
  if (settings.is_sync()) {
    loop.run_sync(slots.front());
  } else {
    loop.run_async(slots);
  }
  if (settings.reports_counters()) {
    for (const Slot& slot : slots) result.last_counters.push_back(slot.request.counters());
  }
}

}  // namespace tercet::apps
