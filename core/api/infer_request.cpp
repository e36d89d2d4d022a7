#include "tercet/infer_request.hpp"

#include <utility>

#include "core/runtime/request_state.hpp"
#include "tercet/plugin/fail.hpp"

namespace tercet {

InferRequest::InferRequest(std::shared_ptr<State> state) : state_(std::move(state)) {}
InferRequest::InferRequest(InferRequest&& other) noexcept = default;

InferRequest& InferRequest::operator=(InferRequest&& other) noexcept {
  if (this == &other) return *this;
  // A callback that is still running must find its own request here.
  if (state_) state_->abandon();
  state_ = std::move(other.state_);
  return *this;
}

InferRequest::~InferRequest() {
  if (state_) state_->abandon();
}

InferRequest::State& InferRequest::state() const {
  if (!state_) fail("the request has been moved from");
  return *state_;
}

void InferRequest::set_tensor(std::string_view name, const Tensor& tensor) {
  state().idle_inference().set_tensor(name, tensor);
}

void InferRequest::set_input(std::size_t index, const Tensor& tensor) {
  state().idle_inference().set_input(index, tensor);
}

void InferRequest::set_output(std::size_t index, const Tensor& tensor) {
  state().idle_inference().set_output(index, tensor);
}

const Tensor& InferRequest::input(std::size_t index) { return state().idle_inference().input(index); }
const Tensor& InferRequest::output(std::size_t index) { return state().idle_inference().output(index); }
const Tensor& InferRequest::tensor(std::string_view name) { return state().idle_inference().tensor(name); }
std::vector<LayerCounter> InferRequest::counters() const { return state().idle_inference().counters(); }

std::vector<Port> InferRequest::query_state() const {
  std::vector<Port> ports;
  for (const Variable& variable : state().idle_inference().program().variables) ports.push_back(variable.port);
  return ports;
}

Tensor InferRequest::get_state(std::string_view name) const { return state().idle_inference().get_state(name); }

void InferRequest::set_state(std::string_view name, const Tensor& tensor) {
  state().idle_inference().set_state(name, tensor);
}

void InferRequest::reset_state() {
  for (const Port& variable : query_state()) reset_state(variable.name());
}

void InferRequest::reset_state(std::string_view name) { state().idle_inference().reset_state(name); }

void InferRequest::infer() { state().infer(); }
void InferRequest::start_async() { state().start_async(); }
void InferRequest::set_callback(State::Callback callback) { state().set_callback(std::move(callback)); }
void InferRequest::wait() { state().wait(std::nullopt); }
bool InferRequest::wait_for(std::chrono::nanoseconds timeout) { return state().wait(timeout); }
void InferRequest::cancel() { state().cancel(); }

}  // namespace tercet
