#pragma once

#include <chrono>
#include <exception>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "tercet/layer_counter.hpp"
#include "tercet/port.hpp"
#include "tercet/tensor.hpp"

namespace tercet {

/// The tensors and working memory of one inference at a time. Use a request from one thread at a time; `wait`,
/// `wait_for` and `cancel` may come from any. While it runs, its other calls throw.
/// It keeps its compiled model alive, and its destructor cancels and waits for what is running.
class InferRequest {
 public:
  class State;
  explicit InferRequest(std::shared_ptr<State> state);
  InferRequest(InferRequest&& other) noexcept;
  InferRequest& operator=(InferRequest&& other) noexcept;
  ~InferRequest();

  /// Sets an input or an output, without copying. Throws unless its type and shape fit the port.
  void set_tensor(std::string_view name, const Tensor& tensor);
  void set_input(std::size_t index, const Tensor& tensor);
  void set_output(std::size_t index, const Tensor& tensor);  ///< Given no tensor, the request takes new memory.

  /// An input that was not set is allocated, as zeros, for the caller to fill; that needs a static shape.
  const Tensor& input(std::size_t index);
  /// The next inference overwrites the elements. With unknown sizes, there is no output before the first one.
  const Tensor& output(std::size_t index);
  /// `input` or `output`, by name.
  const Tensor& tensor(std::string_view name);

  /// Runs on the calling thread and its helpers. Does not call the callback.
  void infer();

  /// Queues the request and returns. The memory of its tensors must stay as it is until it ends.
  void start_async();
  /// Called on one of Tercet's threads when an asynchronous run ends, with its error or null. It may read the
  /// outputs, set tensors and start the request again, but must not wait for another request of the same model.
  /// What it throws, `wait` throws.
  void set_callback(std::function<void(std::exception_ptr)> callback);
  /// Returns once the run, its callback and any run that this started have ended. Throws the last run's error.
  void wait();
  /// As `wait`, but gives false if `timeout` passes first.
  bool wait_for(std::chrono::nanoseconds timeout);
  /// Stops the run in progress at its next layer, with `Cancelled` as its error. The request can run again.
  void cancel();

  /// The model's variables, whose values each request keeps from one inference to the next. An inference that fails
  /// or is cancelled leaves them as they were.
  std::vector<Port> query_state() const;
  /// A copy of the value. Null before the first inference if the first value follows from the model's inputs.
  Tensor get_state(std::string_view name) const;
  /// Copies the tensor. Throws unless its type and shape fit the variable.
  void set_state(std::string_view name, const Tensor& tensor);
  /// Gives all variables, or one, their first values again.
  void reset_state();
  void reset_state(std::string_view name);

  /// The kernels of the last inference, in order.
  std::vector<LayerCounter> counters() const;

 private:
  State& state() const;

  std::shared_ptr<State> state_;
};

}  // namespace tercet
