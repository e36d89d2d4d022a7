#include "core/runtime/job_queue.hpp"

#include <condition_variable>
#include <deque>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include "tercet/plugin/fail.hpp"

namespace tercet {

struct JobQueue::Shared {
  std::mutex mutex;
  std::condition_variable changed;
  std::deque<std::shared_ptr<Job>> jobs;
  std::vector<std::thread> threads;
  std::size_t thread_count = 0;
  bool closed = false;

  /// Null once the queue is closed.
  std::shared_ptr<Job> take() {
    std::unique_lock lock(mutex);
    changed.wait(lock, [&] { return closed || !jobs.empty(); });
    if (jobs.empty()) return nullptr;
    std::shared_ptr<Job> job = std::move(jobs.front());
    jobs.pop_front();
    return job;
  }
};

JobQueue::JobQueue(int threads) : queue_(std::make_shared<Shared>()) { queue_->thread_count = threads; }

JobQueue::~JobQueue() {
  {
    const std::scoped_lock lock(queue_->mutex);
    queue_->closed = true;
  }
  queue_->changed.notify_all();
  for (std::thread& thread : queue_->threads) {
    if (thread.get_id() == std::this_thread::get_id()) {
      thread.detach();
    } else {
      thread.join();
    }
  }
}

void JobQueue::submit(std::shared_ptr<Job> job) const {
  const std::scoped_lock lock(queue_->mutex);
  try {
    while (queue_->threads.size() < queue_->thread_count) {
      queue_->threads.emplace_back([queue = queue_] {
        while (const std::shared_ptr<Job> next = queue->take()) next->run_queued();
      });
    }
  } catch (const std::system_error& error) {
    // Fewer threads only cost time.
    if (queue_->threads.empty()) fail("cannot start a thread for asynchronous requests: {}", error.what());
  }
  queue_->jobs.push_back(std::move(job));
  queue_->changed.notify_one();
}

}  // namespace tercet
