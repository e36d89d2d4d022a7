#pragma once

#include <functional>
#include <memory>

#include "tercet/plugin/turns.hpp"

namespace tercet {

/// How many threads the process may keep busy: its allowed cores, its container's quota, TBB's global limit, and the
/// size of the calling thread's arena.
int available_threads();

/// Runs `work` on this thread, with at most `threads` threads for what it hands to TBB.
void with_threads(int threads, const std::function<void()>& work);

/// A compiled model's threads on one device. A stream is the right to run one request's part on some of them.
class Streams {
 public:
  Streams(int count, int threads_each);
  ~Streams();

  /// Waits for a free stream, and runs `work` on this thread inside its arena, or in the caller's if that is no larger.
  void run(const std::function<void()>& work, const std::atomic<bool>& cancelled);

 private:
  struct Arenas;
  Turns turns_;
  std::unique_ptr<Arenas> arenas_;
  int threads_each_;
};

}  // namespace tercet
