#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>
#include <thread>

#include "core/runtime/inference.hpp"
#include "tercet/infer_request.hpp"

namespace tercet {

/// When a request runs, on which thread, and who is told. See `InferRequest` for the contract.
class InferRequest::State final : public JobQueue::Job, public std::enable_shared_from_this<State> {
 public:
  using Callback = std::function<void(std::exception_ptr)>;

  explicit State(std::shared_ptr<const Program> program)
      : inference_(std::make_unique<Inference>(std::move(program))) {}

  /// Throws while the request runs.
  Inference& idle_inference();

  void infer();
  void start_async();
  void set_callback(Callback callback);
  bool wait(std::optional<std::chrono::nanoseconds> timeout);
  void cancel() { cancelled_ = true; }
  /// Cancels, waits, and lets go of the tensors, the callback and the model; in the callback, when that has returned.
  void abandon();

  void run_queued() noexcept override;

 private:
  enum class Phase : std::uint8_t { idle, queued, running };

  void require_idle() const;
  bool in_own_callback() const { return callback_thread_ == std::this_thread::get_id(); }
  std::exception_ptr run_stages() noexcept;
  void call_back(std::unique_lock<std::mutex>& lock);

  /// Null once abandoned, so that the queue, which may hold this state a while longer, keeps nothing else alive.
  std::unique_ptr<Inference> inference_;
  std::atomic<bool> cancelled_ = false;

  std::mutex mutex_;
  std::condition_variable changed_;
  Phase phase_ = Phase::idle;
  /// Set while the callback runs. A run that is started meanwhile joins the queue only after it returns.
  std::optional<std::thread::id> callback_thread_;
  std::shared_ptr<const Callback> callback_;
  std::exception_ptr error_;
  bool abandoned_ = false;
};

}  // namespace tercet
