#include "core/ops/common.hpp"

#include <algorithm>

namespace tercet {
namespace {

void require_kind(bool holds, const TensorInfo& input, std::string_view what, std::string_view kind) {
  if (!holds) fail("{} must hold {}, not {}", what, kind, to_string(input.type));
}

/// Runs `kernel` on `inputs`, with outputs of `type` in place of those that `is_converted` picks by their place.
void run_converted(ElementType type, const KernelCall& call, std::span<const Tensor> inputs, const Kernel& kernel,
                   const std::function<bool(std::size_t)>& is_converted) {
  std::vector<Tensor> outputs(call.outputs.begin(), call.outputs.end());
  for (std::size_t port = 0; port < outputs.size(); ++port) {
    Tensor& output = outputs[port];
    if (output && output.type() != type && is_converted(port)) output = Tensor(type, output.shape());
  }
  kernel({call.attributes, inputs, outputs});
  for (std::size_t port = 0; port < outputs.size(); ++port) {
    Tensor& output = call.outputs[port];
    if (!output) {
      output = outputs[port];
    } else if (output.type() != outputs[port].type()) {
      store(outputs[port], output);
    }
  }
}

}  // namespace

void require_same_type(const TensorInfo& a, const TensorInfo& b) {
  if (a.type != b.type) fail("the inputs must have one type, not {} and {}", to_string(a.type), to_string(b.type));
}

void require_float(const TensorInfo& input, std::string_view what) {
  require_kind(is_float(input.type), input, what, "floats");
}

void require_integer(const TensorInfo& input, std::string_view what) {
  require_kind(is_integer(input.type), input, what, "integers");
}

void require_number(const TensorInfo& input, std::string_view what) {
  require_kind(input.type != boolean, input, what, "numbers");
}

void require_boolean(const TensorInfo& input, std::string_view what) {
  require_kind(input.type == boolean, input, what, "booleans");
}

void require_integer_or_boolean(const TensorInfo& input, std::string_view what) {
  require_kind(!is_float(input.type), input, what, "integers or booleans");
}

void require_rank(const TensorInfo& input, std::int64_t rank, std::string_view what) {
  if (input.rank() != rank) fail("{} must have rank {}, not shape {}", what, rank, to_string(input.shape));
}

void require_rank_between(const TensorInfo& input, std::int64_t lowest, std::int64_t highest, std::string_view what) {
  if (input.rank() < lowest || input.rank() > highest) {
    fail("{} must have rank {} to {}, not shape {}", what, lowest, highest, to_string(input.shape));
  }
}

void require_one_element(const TensorInfo& input, std::string_view what) {
  if (!std::ranges::all_of(input.shape, [](Dim size) { return compatible(size, 1); })) {
    fail("{} must have one element, not shape {}", what, to_string(input.shape));
  }
}

std::vector<Dim> integer_list(const TensorInfo& input, std::string_view what) {
  require_integer(input, what);
  require_rank_between(input, 0, 1, what);
  if (!is_static(input.shape)) fail("the length of {} must be known before the model runs", what);
  return input.elements();
}

Ints constant_integers(const TensorInfo& input, std::string_view what) {
  const std::vector<Dim> elements = integer_list(input, what);
  if (!is_static(elements)) fail("{} must be constant", what);
  return to_shape(elements);
}

Dim single_integer(const TensorInfo& input, std::string_view what) {
  require_integer(input, what);
  require_one_element(input, what);
  return input.value ? to_integers(input.value).front() : Dim();
}

ElementType index_type(const Attributes& attributes, std::string_view name) {
  const ElementType type = attributes.type(name);
  if (type != i32 && type != i64) fail("{} must be i32 or i64, not {}", name, to_string(type));
  return type;
}

Dim merge_sizes(Dim a, Dim b, std::string_view what) {
  if (!compatible(a, b)) fail("{} must be equal, not {} and {}", what, a.value(), b.value());
  return a.known() ? a : b;
}

void store(const Tensor& result, const Tensor& output) {
  if (result.type() == output.type()) {
    std::copy_n(result.bytes().data(), result.bytes().size(), output.bytes().data());
  } else {
    store(result.converted(output.type()), output);
  }
}

void run_floats_as(ElementType type, const KernelCall& call, const Kernel& kernel) {
  std::vector<Tensor> inputs(call.inputs.begin(), call.inputs.end());
  for (Tensor& input : inputs) {
    if (is_float(input.type())) input = input.converted(type);
  }
  run_converted(type, call, inputs, kernel, [&](std::size_t port) { return is_float(call.outputs[port].type()); });
}

void run_as(ElementType type, std::size_t input_count, const KernelCall& call, const Kernel& kernel) {
  std::vector<Tensor> inputs(call.inputs.begin(), call.inputs.end());
  for (Tensor& input : std::span(inputs).first(input_count)) input = input.converted(type);
  run_converted(type, call, inputs, kernel, [](std::size_t port) { return port == 0; });
}

Kernel floats_as(ElementType type, Kernel kernel) {
  return [type, kernel = std::move(kernel)](const KernelCall& call) { run_floats_as(type, call, kernel); };
}

}  // namespace tercet
