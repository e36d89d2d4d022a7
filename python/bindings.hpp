#pragma once

#include <nanobind/nanobind.h>

#include <optional>
#include <tercet/tercet.hpp>

namespace tercet::python {

namespace nb = nanobind;

/// Calls `work` with a copy of the model, and without the GIL.
template <class Work>
auto unlocked(const Model& model, const Work& work) {
  const Model copy = model;  // NOLINT(performance-unnecessary-copy-initialization): another thread may reshape it.
  const nb::gil_scoped_release release;
  return work(copy);
}

/// An `InferRequest` that never overwrites an array that it has given out.
class Request {
 public:
  explicit Request(const CompiledModel& model);
  Request(const Request&) = delete;
  /// Needs the GIL, and releases it while a callback ends.
  ~Request();

  /// Gives up each output that an array still refers to.
  void leave_outputs_in_use();

  CompiledModel compiled;
  std::optional<InferRequest> request;
  /// For each output that is the request's own, what its arrays hold.
  std::vector<std::weak_ptr<const Tensor>> lent;
  std::vector<bool> output_is_callers;
};

/// A copy of an array of any library that speaks DLPack or the buffer protocol.
Tensor copy_array(nb::handle array);

void bind_request(nb::module_& module);

}  // namespace tercet::python
