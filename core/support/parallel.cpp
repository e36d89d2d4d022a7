#include "tercet/plugin/parallel.hpp"

#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <algorithm>

#include "tercet/plugin/axes.hpp"

#ifdef TERCET_THREAD_SANITIZER
#include <sanitizer/tsan_interface.h>
#endif

namespace tercet {

void for_ranges(std::int64_t count, std::int64_t grain, const std::function<void(std::int64_t, std::int64_t)>& work) {
  if (count <= grain) return work(0, count);
  Handover fork;
  Handover join;
  const auto run_range = [&fork, &join, &work, count, grain](std::int64_t range) {
    fork.take();
    work(range * grain, std::min((range + 1) * grain, count));
    join.give();
  };
  tbb::task_group_context own(tbb::task_group_context::isolated);
  fork.give();
  tbb::this_task_arena::isolate([&] { tbb::parallel_for(std::int64_t{0}, ceil_div(count, grain), run_range, own); });
  join.take();
}

#ifdef TERCET_THREAD_SANITIZER
void Handover::give() { __tsan_release(this); }
void Handover::take() { __tsan_acquire(this); }
#else
void Handover::give() {}
void Handover::take() {}
#endif

}  // namespace tercet
