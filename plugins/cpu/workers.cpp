#include "plugins/cpu/workers.hpp"

#include <hwy/cache_control.h>
#include <tbb/task_group.h>

#include <atomic>
#include <exception>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "tercet/plugin/parallel.hpp"

namespace tercet::cpu {
namespace {

/// Processors fetch lines in pairs.
constexpr std::size_t line_pair = 128;

struct Job {
  std::int64_t tasks;
  const void* task;
  void (*call)(const void*, std::int64_t, int);
};

/// Spins, and after a while lets other threads have the core.
template <class Condition>
void wait_until(const Condition& condition) {
  constexpr int patience = 4096;
  for (int spins = 0; !condition(); spins = std::min(spins + 1, patience)) {
    if (spins < patience) {
      hwy::Pause();
    } else {
      std::this_thread::yield();
    }
  }
}

}  // namespace

/// The caller posts jobs, in numbered rounds. Any thread may take any task, so a helper that TBB starts late, or
/// never, only costs time.
class Workers::Team {
 public:
  explicit Team(const Workers& workers) : workers_(workers), members_(workers.count()) {}

  void run(const Job& job) {
    if (!hired_) hire();
    const std::uint64_t round = post(job);
    posted_tasks_ += job.tasks;
    work(job, round, 0);
    wait_until([&] {
      std::int64_t done = 0;
      for (const Member& member : members_) done += member.done.load(std::memory_order_acquire);
      return done == posted_tasks_;
    });
    if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
  }

  void dismiss() {
    if (!std::exchange(hired_, false)) return;
    board_.dismissed.store(true, std::memory_order_relaxed);
    helpers_.wait();
    join_.take();
    board_.dismissed.store(false, std::memory_order_relaxed);
  }

 private:
  /// A sequence lock: `round` is odd while the job is being changed.
  struct alignas(line_pair) Board {
    std::atomic<std::uint64_t> round = 0;
    std::atomic<std::int64_t> tasks = 0;
    std::atomic<const void*> task = nullptr;
    std::atomic<decltype(Job::call)> call = nullptr;
    std::atomic<bool> dismissed = false;
  };

  struct alignas(line_pair) Member {
    /// `round_step * round` plus the number of tasks taken from this member's share in that round.
    std::atomic<std::uint64_t> taken = 0;
    /// The tasks that this member has finished, of any share and in all rounds.
    std::atomic<std::int64_t> done = 0;
  };
  static constexpr std::uint64_t round_step = std::uint64_t{1} << 32U;

  std::uint64_t post(const Job& job) {
    const std::uint64_t round = board_.round.load(std::memory_order_relaxed) + 2;
    board_.round.store(round - 1, std::memory_order_relaxed);
    board_.tasks.store(job.tasks, std::memory_order_release);
    board_.task.store(job.task, std::memory_order_release);
    board_.call.store(job.call, std::memory_order_release);
    board_.round.store(round, std::memory_order_release);
    return round;
  }

  void hire() {
    hired_ = true;
    board_.round.store(0, std::memory_order_relaxed);
    for (Member& member : members_) member.taken.store(0, std::memory_order_relaxed);
    fork_.give();
    for (int worker = 1; worker < std::ssize(members_); ++worker) {
      helpers_.run([this, worker] {
        fork_.take();
        help(worker);
        join_.give();
      });
    }
  }

  void help(int worker) {
    for (std::uint64_t seen = 0;;) {
      std::uint64_t round = 0;
      wait_until([&] {
        round = board_.round.load(std::memory_order_acquire);
        return (round != seen && round % 2 == 0) || board_.dismissed.load(std::memory_order_relaxed);
      });
      if (board_.dismissed.load(std::memory_order_relaxed)) return;
      const Job job{board_.tasks.load(std::memory_order_acquire), board_.task.load(std::memory_order_acquire),
                    board_.call.load(std::memory_order_acquire)};
      if (board_.round.load(std::memory_order_relaxed) == round) work(job, seen = round, worker);
    }
  }

  /// The next task of a share. A round cannot end while one of its tasks is untaken, so a late thread gets none.
  std::optional<std::int64_t> take(const Job& job, std::uint64_t round, int owner) {
    const std::int64_t begin = workers_.share_end(job.tasks, owner - 1);
    const std::int64_t size = workers_.share_end(job.tasks, owner) - begin;
    std::atomic<std::uint64_t>& taken = members_[owner].taken;
    for (std::uint64_t state = taken.load(std::memory_order_relaxed);;) {
      const std::int64_t next = std::max<std::int64_t>(static_cast<std::int64_t>(state - round * round_step), 0);
      if (next >= size) return std::nullopt;
      if (taken.compare_exchange_weak(state, round * round_step + next + 1, std::memory_order_relaxed))
        return begin + next;
    }
  }

  void work(const Job& job, std::uint64_t round, int worker) {
    std::atomic<std::int64_t>& done = members_[worker].done;
    for (int turn = 0; turn < std::ssize(members_); ++turn) {
      std::int64_t finished = 0;
      while (const auto index = take(job, round, static_cast<int>((worker + turn) % members_.size()))) {
        try {
          job.call(job.task, *index, worker);
        } catch (...) {
          const std::scoped_lock lock(error_mutex_);
          error_ = std::current_exception();
        }
        ++finished;
      }
      if (finished > 0) done.store(done.load(std::memory_order_relaxed) + finished, std::memory_order_release);
    }
  }

  Board board_;
  const Workers& workers_;
  std::vector<Member> members_;
  std::mutex error_mutex_;
  std::exception_ptr error_;
  // The caller's own.
  alignas(line_pair) std::int64_t posted_tasks_ = 0;
  bool hired_ = false;
  Handover fork_;
  Handover join_;
  /// A bound context would keep pointing to that of the application's task that ran the first inference.
  tbb::task_group_context context_{tbb::task_group_context::isolated};
  tbb::task_group helpers_{context_};
};

Workers::Workers(int count) : count_(count), team_(count > 1 ? std::make_unique<Team>(*this) : nullptr) {}
Workers::~Workers() = default;

void Workers::spread(std::int64_t tasks, const void* task, void (*call)(const void*, std::int64_t, int)) {
  team_->run({tasks, task, call});
}

void Workers::dismiss() {
  if (team_) team_->dismiss();
}

}  // namespace tercet::cpu
