#include "core/runtime/streams.hpp"

#include <tbb/global_control.h>
#include <tbb/info.h>
#include <tbb/task_arena.h>

#include <algorithm>
#include <deque>

namespace tercet {

int available_threads() {
  const auto limit = tbb::global_control::active_value(tbb::global_control::max_allowed_parallelism);
  return static_cast<int>(std::min<std::size_t>(
      std::min(tbb::info::default_concurrency(), tbb::this_task_arena::max_concurrency()), limit));
}

namespace {

/// The caller's arena serves if it is no larger than `threads`. Isolated, this thread takes none of the application's
/// tasks while it waits: one of those might wait for the stream that it holds.
bool runs_in_callers_arena(int threads, const std::function<void()>& work) {
  if (tbb::this_task_arena::max_concurrency() > threads) return false;
  tbb::this_task_arena::isolate(work);
  return true;
}

}  // namespace

void with_threads(int threads, const std::function<void()>& work) {
  if (!runs_in_callers_arena(threads, work)) tbb::task_arena(threads).execute(work);
}

struct Streams::Arenas {
  /// By stream; none if each has one thread.
  std::deque<tbb::task_arena> all;
};

Streams::Streams(int count, int threads_each)
    : turns_(count), arenas_(std::make_unique<Arenas>()), threads_each_(threads_each) {
  for (int stream = 0; threads_each > 1 && stream < count; ++stream) arenas_->all.emplace_back(threads_each);
}

Streams::~Streams() = default;

void Streams::run(const std::function<void()>& work, const std::atomic<bool>& cancelled) {
  const Turns::Turn turn(turns_, cancelled);
  if (threads_each_ == 1) return work();
  if (!runs_in_callers_arena(threads_each_, work)) arenas_->all[turn.place].execute(work);
}

}  // namespace tercet
