#include "core/ops/partial_values.hpp"

#include <algorithm>

namespace tercet {
namespace {

constexpr std::int64_t max_tracked_elements = 64;

bool is_short_list(const TensorInfo& info) {
  if (is_float(info.type) || info.rank() > 1) return false;
  return element_count(info.shape).value_or(max_elements) <= max_tracked_elements;
}

bool has_value(const TensorInfo* info) { return static_cast<bool>(info->value); }

/// Where every input is known, folding gives the value.
bool is_worth_tracking(const Operands& operands, std::size_t data_count, const TensorInfo& output) {
  if (!is_short_list(output) || output.shape == PartialShape{0}) return false;
  const auto data = operands.inputs.first(data_count);
  return !std::ranges::all_of(data, has_value) && std::ranges::all_of(operands.inputs.subspan(data_count), has_value) &&
         std::ranges::all_of(data, [](const TensorInfo* input) { return is_short_list(*input); });
}

std::vector<Dim> known_elements(const TensorInfo& info) {
  if (info.value) return to_partial(to_integers(info.value));
  return info.partial_value.empty() ? std::vector<Dim>(element_count(info.shape).value()) : info.partial_value;
}

/// The kernel's result with `stand_in` for each unknown element.
Ints run_with(std::int64_t stand_in, const Kernel& kernel, const Operands& operands, const TensorInfo& output) {
  std::vector<Tensor> inputs;
  for (const TensorInfo* input : operands.inputs) {
    Ints elements;
    if (!input->value) {
      for (const Dim element : known_elements(*input)) elements.push_back(element.value_or(stand_in));
    }
    inputs.push_back(input->value
                         ? input->value
                         : Tensor::copy_of(i64, to_shape(input->shape), elements.data()).converted(input->type));
  }
  Tensor result(output.type, to_shape(output.shape));
  kernel({operands.attributes, inputs, {&result, 1}});
  return to_integers(result);
}

void keep_if_any_known(std::vector<Dim> elements, TensorInfo& output) {
  if (std::ranges::any_of(elements, &Dim::known)) output.partial_value = std::move(elements);
}

}  // namespace

void track_elementwise(const Kernel& kernel, const Operands& operands, TensorInfo& output) {
  if (!is_worth_tracking(operands, operands.size(), output)) return;
  std::vector<Dim> elements = to_partial(run_with(1, kernel, operands, output));
  for (const TensorInfo* input : operands.inputs) {
    const std::vector<Dim> terms = known_elements(*input);
    for (std::size_t i = 0; i < elements.size(); ++i) {
      if (!terms[terms.size() == 1 ? 0 : i].known()) elements[i] = {};
    }
  }
  keep_if_any_known(std::move(elements), output);
}

void track_movement(const Kernel& kernel, const Operands& operands, std::size_t data_count, TensorInfo& output) {
  if (!is_worth_tracking(operands, data_count, output)) return;
  // The elements that come from unknown ones are those that change with the stand-in.
  std::vector<Dim> elements = to_partial(run_with(0, kernel, operands, output));
  const Ints others = run_with(1, kernel, operands, output);
  for (std::size_t i = 0; i < elements.size(); ++i) {
    if (elements[i] != others[i]) elements[i] = {};
  }
  keep_if_any_known(std::move(elements), output);
}

}  // namespace tercet
