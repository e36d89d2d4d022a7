#pragma once

#include <functional>
#include <memory>

namespace tercet {

/// How many threads the process may keep busy: its allowed cores, its container's quota, and TBB's global limit.
int available_threads();

/// Runs `work` on this thread, with at most `threads` threads for what it hands to TBB.
void with_threads(int threads, const std::function<void()>& work);

/// The threads of a compiled model. A stream is the right to run one request on some of them.
class Streams {
 public:
  class Job {
   public:
    virtual ~Job() = default;
    virtual void run_queued() noexcept = 0;
  };

  Streams(int count, int threads_each);
  /// May run on a queue thread, when a job held the last reference.
  ~Streams();

  /// Waits for a free stream, and runs `work` on this thread inside its arena.
  void run(const std::function<void()>& work);
  /// Has one of the queue's threads, of which there is one for each stream, run the job.
  void submit(std::shared_ptr<Job> job);

 private:
  struct Arenas;
  struct Queue;

  std::unique_ptr<Arenas> arenas_;
  std::shared_ptr<Queue> queue_;
};

}  // namespace tercet
