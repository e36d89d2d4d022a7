#include "tercet/plugin/turns.hpp"

#include <algorithm>

#include "tercet/error.hpp"

namespace tercet {
namespace {

constexpr std::chrono::milliseconds longest_passing(1);
/// How often a waiter looks whether it is cancelled.
constexpr std::chrono::milliseconds cancel_poll(20);

}  // namespace

std::optional<std::size_t> Turns::take_free() {
  const auto found = std::find(is_taken_.begin(), is_taken_.end(), false);
  if (found == is_taken_.end()) return std::nullopt;
  *found = true;
  return found - is_taken_.begin();
}

std::size_t Turns::take(const std::atomic<bool>& cancelled) {
  std::unique_lock lock(mutex_);
  if (const auto place = take_free()) return *place;

  Waiter self;
  waiters_.push_back(&self);
  while (!self.place && !cancelled) {
    self.woken.wait_for(lock, cancel_poll);
    if (!self.place && waiters_.front() == &self) self.place = take_free();
  }
  waiters_.remove(&self);
  // More than one place may have come free.
  if (!waiters_.empty() && std::count(is_taken_.begin(), is_taken_.end(), false) > 0) {
    waiters_.front()->woken.notify_one();
  }
  if (!self.place) throw Cancelled();
  return *self.place;
}

void Turns::give_back(std::size_t place) {
  const std::scoped_lock lock(mutex_);
  is_taken_[place] = false;
  if (waiters_.empty()) return;
  Waiter& first = *waiters_.front();
  if (const auto now = std::chrono::steady_clock::now(); now - last_served_ > longest_passing) {
    last_served_ = now;
    first.place = take_free();
    waiters_.pop_front();
  }
  first.woken.notify_one();
}

}  // namespace tercet
