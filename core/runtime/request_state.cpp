#include "core/runtime/request_state.hpp"

#include <algorithm>

#include "tercet/plugin/fail.hpp"

namespace tercet {

void InferRequest::State::require_idle() const {
  if (phase_ != Phase::idle) fail("{}: the request is still running; wait for it first", inference_->program().source);
}

Inference& InferRequest::State::idle_inference() {
  const std::scoped_lock lock(mutex_);
  require_idle();
  return *inference_;
}

std::exception_ptr InferRequest::State::run_stages() noexcept {
  try {
    inference_->run(cancelled_);
    return nullptr;
  } catch (const Cancelled&) {
    cancelled_ = false;
    return std::current_exception();
  } catch (...) {
    return std::current_exception();
  }
}

void InferRequest::State::infer() {
  std::unique_lock lock(mutex_);
  require_idle();
  phase_ = Phase::running;
  cancelled_.store(abandoned_, std::memory_order_relaxed);
  lock.unlock();
  const std::exception_ptr error = run_stages();
  lock.lock();
  phase_ = Phase::idle;
  error_ = error;
  changed_.notify_all();
  if (error) std::rethrow_exception(error);
}

void InferRequest::State::start_async() {
  const std::scoped_lock lock(mutex_);
  require_idle();
  // A cancel that came too late for one run holds for the next that its callback starts, or a loop could miss it.
  if (!in_own_callback()) cancelled_ = false;
  if (!callback_thread_) inference_->program().queue.submit(shared_from_this());
  phase_ = Phase::queued;
}

void InferRequest::State::set_callback(Callback callback) {
  auto replacement = callback ? std::make_shared<const Callback>(std::move(callback)) : nullptr;
  const std::scoped_lock lock(mutex_);
  require_idle();
  callback_.swap(replacement);
}

bool InferRequest::State::wait(std::optional<std::chrono::nanoseconds> timeout) {
  // Far enough to mean no limit, and near enough that the clock does not overflow.
  constexpr std::chrono::nanoseconds longest = std::chrono::years(100);
  std::unique_lock lock(mutex_);
  const auto ended = [&] { return phase_ == Phase::idle && !callback_thread_; };
  if (in_own_callback()) {
    if (phase_ != Phase::idle) fail("a callback cannot wait for the run that it started");
  } else if (!changed_.wait_for(lock, std::min(timeout.value_or(longest), longest), ended)) {
    return false;
  }
  if (error_) std::rethrow_exception(error_);
  return true;
}

void InferRequest::State::abandon() {
  // These are destroyed last, without the lock.
  std::unique_ptr<Inference> inference;
  std::shared_ptr<const Callback> callback;
  std::unique_lock lock(mutex_);
  abandoned_ = true;
  cancelled_ = true;
  callback.swap(callback_);
  changed_.wait(lock, [&] { return phase_ != Phase::running && (!callback_thread_ || in_own_callback()); });
  if (!in_own_callback()) inference.swap(inference_);
}

void InferRequest::State::run_queued() noexcept {
  std::unique_lock lock(mutex_);
  if (abandoned_) return;
  phase_ = Phase::running;
  lock.unlock();
  std::exception_ptr error = run_stages();
  lock.lock();
  phase_ = Phase::idle;
  error_ = std::move(error);
  if (callback_) call_back(lock);
  changed_.notify_all();
}

void InferRequest::State::call_back(std::unique_lock<std::mutex>& lock) {
  callback_thread_ = std::this_thread::get_id();
  std::exception_ptr thrown;
  {
    const std::shared_ptr<const Callback> callback = callback_;
    const std::exception_ptr error = error_;
    lock.unlock();
    try {
      (*callback)(error);
    } catch (...) {
      thrown = std::current_exception();
    }
  }
  lock.lock();
  callback_thread_.reset();
  const bool failed = thrown != nullptr;
  if (failed) error_ = std::move(thrown);
  if (phase_ != Phase::queued) return;
  // A run that a failed callback started would replace its error before anyone saw it.
  if (failed || abandoned_) {
    phase_ = Phase::idle;
  } else {
    inference_->program().queue.submit(shared_from_this());
  }
}

}  // namespace tercet
