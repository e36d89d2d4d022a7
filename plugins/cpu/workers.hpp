#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>

namespace tercet::cpu {

/// Spreads tasks over some threads of the current TBB arena. One caller at a time.
/// Layers can be a few microseconds long, which is what a TBB fork and join takes between distant cores. So the
/// helpers are TBB tasks that stay, waiting for work, from the first call that needs them to the end of the `Shift`.
class Workers {
 public:
  explicit Workers(int count);
  ~Workers();

  /// All calls that may spread work must lie within one of these.
  class Shift {
   public:
    explicit Shift(Workers& workers) : workers_(workers) {}
    Shift(const Shift&) = delete;
    ~Shift() { workers_.dismiss(); }

   private:
    Workers& workers_;
  };

  int count() const { return count_; }

  /// Where the share that `for_each` starts a worker on ends.
  std::int64_t share_end(std::int64_t tasks, int worker) const { return (tasks * (worker + 1) + count_ - 1) / count_; }

  /// Calls `task(index, worker)` for each index below `tasks`. Each worker starts on an equal share in order, so
  /// it meets the same part of a tensor in layer after layer, and then helps the others with theirs.
  template <class Task>
  void for_each(std::int64_t tasks, const Task& task) {
    if (tasks <= 1 || count_ == 1) {
      for (std::int64_t index = 0; index < tasks; ++index) task(index, 0);
      return;
    }
    spread(tasks, &task, [](const void* erased, std::int64_t index, int worker) {
      (*static_cast<const Task*>(erased))(index, worker);
    });
  }

  /// Calls `task(begin, end, worker)` on ranges that cover `items`, of which each costs about as much as touching
  /// `cost` elements. Work too small to pay for waking a thread stays on this one.
  template <class Task>
  void for_ranges(std::int64_t items, std::int64_t cost, const Task& task) {
    constexpr std::int64_t least_elements = 8192;
    constexpr std::int64_t most_per_worker = 4;
    const std::int64_t per_worker = std::min(items * cost / (least_elements * count()), most_per_worker);
    const std::int64_t wanted = per_worker > 0 ? per_worker * count() : items * cost / least_elements;
    const std::int64_t ranges = std::min(items, std::max<std::int64_t>(wanted, 1));
    for_each(ranges, [&](std::int64_t range, int worker) {
      task(items * range / ranges, items * (range + 1) / ranges, worker);
    });
  }

 private:
  class Team;

  void spread(std::int64_t tasks, const void* task, void (*call)(const void*, std::int64_t, int));
  void dismiss();

  int count_;
  std::unique_ptr<Team> team_;
};

}  // namespace tercet::cpu
