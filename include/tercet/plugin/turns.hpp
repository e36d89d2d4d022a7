#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <list>
#include <mutex>
#include <optional>
#include <vector>

namespace tercet {

/// Numbered places, each for one thread at a time. Threads that must wait are served in order. One that comes to a
/// free place may pass them, which spares short runs a sleep each, but only for a millisecond.
class Turns {
 public:
  explicit Turns(std::size_t places) : is_taken_(places) {}

  /// The right to one place: the lowest that is free.
  class Turn {
   public:
    /// Throws `Cancelled` if the flag is raised while it waits.
    Turn(Turns& turns, const std::atomic<bool>& cancelled) : place(turns.take(cancelled)), turns_(turns) {}
    Turn(const Turn&) = delete;
    ~Turn() { turns_.give_back(place); }

    const std::size_t place;

   private:
    Turns& turns_;
  };

 private:
  struct Waiter {
    std::condition_variable woken;
    std::optional<std::size_t> place;
  };

  std::size_t take(const std::atomic<bool>& cancelled);
  std::optional<std::size_t> take_free();
  void give_back(std::size_t place);

  std::mutex mutex_;
  std::vector<bool> is_taken_;
  std::list<Waiter*> waiters_;
  std::chrono::steady_clock::time_point last_served_;
};

}  // namespace tercet
