#pragma once

#include <memory>

namespace tercet {

/// Threads that run asynchronous requests, started when the first one comes.
class JobQueue {
 public:
  class Job {
   public:
    virtual ~Job() = default;
    virtual void run_queued() noexcept = 0;
  };

  explicit JobQueue(int threads);
  /// May run on one of the queue's own threads, when a job held the last reference.
  ~JobQueue();

  void submit(std::shared_ptr<Job> job) const;

 private:
  struct Shared;
  std::shared_ptr<Shared> queue_;
};

}  // namespace tercet
