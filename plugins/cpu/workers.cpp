#include "plugins/cpu/workers.hpp"

#include <tbb/parallel_for.h>

namespace tercet::cpu {

void Workers::spread(std::int64_t tasks, const void* task, void (*call)(const void*, std::int64_t, int)) {
  const int team = static_cast<int>(std::min<std::int64_t>(count(), tasks));
  const auto share_start = [&](int worker) { return tasks * worker / team; };
  for (int worker = 0; worker < team; ++worker)
    shares_[worker].next.store(share_start(worker), std::memory_order_relaxed);
  tbb::parallel_for(
      0, team,
      [&](int worker) {
        for (int turn = 0; turn < team; ++turn) {
          const int owner = (worker + turn) % team;
          std::atomic<std::int64_t>& next = shares_[owner].next;
          for (std::int64_t index = 0;
               (index = next.fetch_add(1, std::memory_order_relaxed)) < share_start(owner + 1);) {
            call(task, index, worker);
          }
        }
      },
      tbb::static_partitioner());
}

}  // namespace tercet::cpu
