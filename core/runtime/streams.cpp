#include "core/runtime/streams.hpp"

#include <tbb/global_control.h>
#include <tbb/info.h>
#include <tbb/task_arena.h>

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <vector>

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
  std::mutex mutex;
  std::condition_variable returned;
  /// A stream of one thread needs no arena, and has null.
  std::vector<std::unique_ptr<tbb::task_arena>> free;

  class Lease {
   public:
    explicit Lease(Arenas& arenas) : arenas_(arenas) {
      std::unique_lock lock(arenas.mutex);
      arenas.returned.wait(lock, [&] { return !arenas.free.empty(); });
      arena = std::move(arenas.free.back());
      arenas.free.pop_back();
    }
    ~Lease() {
      const std::scoped_lock lock(arenas_.mutex);
      arenas_.free.push_back(std::move(arena));
      arenas_.returned.notify_one();
    }

    std::unique_ptr<tbb::task_arena> arena;

   private:
    Arenas& arenas_;
  };
};

Streams::Streams(int count, int threads_each) : arenas_(std::make_unique<Arenas>()), threads_each_(threads_each) {
  for (int stream = 0; stream < count; ++stream) {
    arenas_->free.push_back(threads_each > 1 ? std::make_unique<tbb::task_arena>(threads_each) : nullptr);
  }
}

Streams::~Streams() = default;

void Streams::run(const std::function<void()>& work) {
  const Arenas::Lease lease(*arenas_);
  if (!lease.arena) return work();
  if (!runs_in_callers_arena(threads_each_, work)) lease.arena->execute(work);
}

}  // namespace tercet
