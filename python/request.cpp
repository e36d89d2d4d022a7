#include <nanobind/ndarray.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "python/bindings.hpp"

namespace tercet::python {
namespace {

using namespace nb::literals;
/// One that is not in row-major order is copied into that.
using InputArray = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;
using OutputArray = nb::ndarray<nb::c_contig, nb::device::cpu>;
using NumpyArray = nb::ndarray<nb::numpy>;
using Inputs = std::variant<InputArray, std::map<std::string, InputArray>, std::vector<InputArray>>;
/// A port's place or name.
using Key = std::variant<std::size_t, std::string>;

nb::dlpack::dtype dtype_of(ElementType type) {
  using enum nb::dlpack::dtype_code;
  const bool has_sign = to_string(type).starts_with('i');
  const auto code = type == boolean ? Bool : type == bf16 ? Bfloat : is_float(type) ? Float : has_sign ? Int : UInt;
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * size_of(type)), 1};
}

/// The tensor keeps the array alive.
template <class Array>
Tensor wrap(const Array& array) {
  for (int number = 0; number <= static_cast<int>(f64); ++number) {
    const auto type = static_cast<ElementType>(number);
    if (dtype_of(type) != array.dtype()) continue;
    return {type, {array.shape_ptr(), array.shape_ptr() + array.ndim()}, array.data(), std::make_shared<Array>(array)};
  }
  throw Error("the array's dtype is none of Tercet's element types");
}

/// The array keeps the tensor alive. NumPy has no bf16, so that is copied to f32.
NumpyArray to_numpy(std::shared_ptr<const Tensor> tensor) {
  using Holder = std::shared_ptr<const Tensor>;
  if (tensor->type() == bf16) tensor = std::make_shared<const Tensor>(tensor->converted(f32));
  const std::vector<std::size_t> shape(tensor->shape().begin(), tensor->shape().end());
  const nb::capsule owner(new Holder(tensor), [](void* holder) noexcept { delete static_cast<Holder*>(holder); });
  return {tensor->bytes().data(), shape.size(), shape.data(), owner, nullptr, dtype_of(tensor->type())};
}

std::size_t place_of(const Key& key, const std::vector<Port>& ports, const std::string& noun) {
  const auto* const name = std::get_if<std::string>(&key);
  if (name == nullptr) return std::get<std::size_t>(key);
  const auto found =
      std::ranges::find_if(ports, [&](const Port& port) { return std::ranges::count(port.names, *name); });
  if (found != ports.end()) return found - ports.begin();
  std::string names;
  for (const Port& port : ports) names += (names.empty() ? "'" : ", '") + port.name() + '\'';
  throw Error("there is no " + noun + " '" + *name + "'; the model has " + names);
}

void set_input(Request& self, const Key& key, const InputArray& array) {
  self.request->set_input(place_of(key, self.compiled.inputs(), "input"), wrap(array));
}

void set_output(Request& self, const Key& key, const OutputArray& array) {
  const std::size_t index = place_of(key, self.compiled.outputs(), "output");
  self.request->set_output(index, wrap(array));
  self.output_is_callers[index] = true;
}

NumpyArray output(Request& self, const Key& key) {
  const std::size_t index = place_of(key, self.compiled.outputs(), "output");
  const Tensor& tensor = self.request->output(index);
  std::shared_ptr<const Tensor> shared = self.lent[index].lock();
  if (!shared || shared->bytes().data() != tensor.bytes().data()) shared = std::make_shared<const Tensor>(tensor);
  self.lent[index] = shared;
  return to_numpy(std::move(shared));
}

void prepare_run(Request& self, const std::optional<Inputs>& inputs) {
  self.leave_outputs_in_use();
  if (!inputs) return;
  if (const auto* const named = std::get_if<std::map<std::string, InputArray>>(&*inputs)) {
    for (const auto& [name, array] : *named) set_input(self, name, array);
    return;
  }
  const auto* const single = std::get_if<InputArray>(&*inputs);
  const std::span<const InputArray> arrays =
      single != nullptr ? std::span(single, 1) : std::get<std::vector<InputArray>>(*inputs);
  if (arrays.size() != self.compiled.inputs().size()) {
    throw Error("the model has " + std::to_string(self.compiled.inputs().size()) + " inputs, but was given " +
                std::to_string(arrays.size()));
  }
  for (std::size_t index = 0; index < arrays.size(); ++index) set_input(self, index, arrays[index]);
}

std::vector<NumpyArray> infer(Request& self, const std::optional<Inputs>& inputs) {
  prepare_run(self, inputs);
  {
    const nb::gil_scoped_release release;
    self.request->infer();
  }
  std::vector<NumpyArray> outputs;
  while (outputs.size() < self.lent.size()) outputs.push_back(output(self, outputs.size()));
  return outputs;
}

using Callback = std::function<void(std::optional<std::string>)>;

void set_callback(Request& self, const Callback& callback) {
  if (!callback) return self.request->set_callback({});
  self.request->set_callback([callback](std::exception_ptr error) {
    std::optional<std::string> message;
    try {
      if (error) std::rethrow_exception(error);
    } catch (const std::exception& failure) {
      message = failure.what();
    }
    if (nb::is_alive()) callback(message);
  });
}

/// Waits in short steps, so that Ctrl-C is heard.
bool wait(Request& self, std::optional<double> timeout) {
  using Seconds = std::chrono::duration<double>;
  constexpr double longest_step = 0.1;
  for (double left = timeout.value_or(INFINITY);; left -= longest_step) {
    {
      const nb::gil_scoped_release release;
      const Seconds step(left > 0 ? std::min(left, longest_step) : 0);
      if (self.request->wait_for(std::chrono::duration_cast<std::chrono::nanoseconds>(step))) return true;
    }
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    if (!(left > longest_step)) return false;
  }
}

}  // namespace

Request::Request(const CompiledModel& model)
    : compiled(model),
      request(model.create_infer_request()),
      lent(model.outputs().size()),
      output_is_callers(lent.size()) {}

Request::~Request() {
  const nb::gil_scoped_release release;
  request.reset();
  // The model may go with it, and its threads may be waiting for the GIL to drop a callback or an array.
  const CompiledModel last = std::move(compiled);
}

void Request::leave_outputs_in_use() {
  for (std::size_t index = 0; index < lent.size(); ++index) {
    if (!output_is_callers[index] && !lent[index].expired()) request->set_output(index, Tensor());
    lent[index].reset();
  }
}

Tensor copy_array(nb::handle array) {
  InputArray held;
  if (!nb::try_cast(array, held)) throw nb::type_error("a sample's inputs must be arrays");
  return wrap(held).clone();
}

void bind_request(nb::module_& module) {
  nb::class_<Request>(module, "InferRequest")
      .def("infer", infer, "inputs"_a = nb::none(),
           "Takes one array, a list of all, or some by name, and gives all outputs. No later run overwrites those.")
      .def("set_input", set_input, "port"_a, "array"_a,
           "The array is read in place, by every run until another is set.")
      .def("set_output", set_output, "port"_a, "array"_a.noconvert(), "Every run from now on writes into this array.")
      .def("output", output, "port"_a = 0)
      .def(
          "start_async",
          [](Request& self, const std::optional<Inputs>& inputs) {
            prepare_run(self, inputs);
            self.request->start_async();
          },
          "inputs"_a = nb::none())
      .def("set_callback", set_callback, "callback"_a.none(),
           "It is called with the run's error message, or with None.")
      .def("wait", wait, "timeout"_a = nb::none(), "False if that many seconds pass first. Raises the run's error.")
      .def("cancel", [](Request& self) { self.request->cancel(); })
      .def("counters", [](Request& self) { return self.request->counters(); })
      .def("query_state", [](Request& self) { return self.request->query_state(); })
      .def(
          "get_state",
          [](Request& self, std::string_view name) -> std::optional<NumpyArray> {
            const Tensor value = self.request->get_state(name);
            return value ? std::optional(to_numpy(std::make_shared<const Tensor>(value))) : std::nullopt;
          },
          "name"_a)
      .def(
          "set_state",
          [](Request& self, std::string_view name, const InputArray& array) {
            self.request->set_state(name, wrap(array));
          },
          "name"_a, "array"_a)
      .def(
          "reset_state",
          [](Request& self, std::optional<std::string_view> name) {
            name ? self.request->reset_state(*name) : self.request->reset_state();
          },
          "name"_a = nb::none());
}

}  // namespace tercet::python
