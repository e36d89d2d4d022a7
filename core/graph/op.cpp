#include "tercet/plugin/op.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <mutex>

#include "core/graph/bodies.hpp"
#include "core/graph/kernel_operands.hpp"
#include "core/graph/kernel_steps.hpp"
#include "core/support/budget.hpp"
#include "tercet/plugin/fail.hpp"
#include "tercet/plugin/quantization.hpp"

namespace tercet {
namespace {

/// Where only small results are computed, so are only quick ones.
constexpr std::uint64_t max_eager_steps = 1 << 22;

/// A plugin with ops of its own may be loaded while another thread reads a model.
constinit std::mutex registry_mutex;

std::map<std::string_view, const Op*>& registry() {
  static std::map<std::string_view, const Op*> ops;
  return ops;
}

void check_attribute(const AttributeDefinition& definition, const AttributeValue& value) {
  if (value.index() != definition.initial.index()) fail("attribute '{}' is of the wrong kind", definition.name);
  if (const Body* const body = std::get_if<Body>(&value); body != nullptr && *body == nullptr) {
    fail("attribute '{}' holds no graph", definition.name);
  }
  if (!definition.choices.empty() && std::ranges::count(definition.choices, std::get<std::string>(value)) == 0) {
    fail("{} '{}' is not one of: {}", definition.name, to_string(value), fmt::join(definition.choices, ", "));
  }
}

void check_input_count(const Op& op, std::size_t count) {
  if (count < op.min_inputs) fail("it has {} inputs, but needs {}", count, op.min_inputs);
  if (count > op.max_inputs) fail("it has {} inputs, but takes at most {}", count, op.max_inputs);
}

/// A partial value whose elements all turn out to be known is a value.
void settle_partial_value(TensorInfo& output) {
  if (output.partial_value.empty() || !is_static(output.partial_value)) return;
  const Ints elements = to_shape(output.partial_value);
  output.value = Tensor::copy_of(i64, to_shape(output.shape), elements.data()).converted(output.type);
  output.partial_value.clear();
}

std::vector<Tensor> run_kernel(const Op& op, const Attributes& attributes, std::span<const Tensor> inputs,
                               const std::vector<TensorInfo>& infos) {
  std::vector<Tensor> outputs(infos.size());
  if (!op.sized_by_data) {
    std::ranges::transform(infos, outputs.begin(),
                           [](const TensorInfo& info) { return Tensor(info.type, to_shape(info.shape)); });
    if (std::ranges::all_of(outputs, [](const Tensor& output) { return output.size() == 0; })) return outputs;
  }
  op.kernel({attributes, inputs, outputs});
  return outputs;
}

}  // namespace

Op::Op(OpDefinition definition) : OpDefinition(std::move(definition)) {
  const std::scoped_lock lock(registry_mutex);
  registry().emplace(name, this);
}

Attributes Op::complete(const Attributes& given) const {
  for (const Attribute& attribute : given) {
    if (std::ranges::count(attributes, attribute.name, &AttributeDefinition::name) == 0) {
      fail("there is no attribute '{}'", attribute.name);
    }
  }
  Attributes result;
  for (const AttributeDefinition& definition : attributes) {
    const AttributeValue* value = given.find(definition.name);
    if (value == nullptr && definition.required) fail("attribute '{}' is missing", definition.name);
    if (value != nullptr) check_attribute(definition, *value);
    result.set(definition.name, value != nullptr ? *value : definition.initial);
  }
  return result;
}

std::vector<TensorInfo> Op::infer(const Operands& operands, std::int64_t fold_limit) const {
  check_input_count(*this, operands.size());
  std::vector<TensorInfo> outputs = rule(operands);
  for (TensorInfo& output : outputs) {
    check_limits(output.shape);
    settle_partial_value(output);
  }
  if (fold_limit < max_elements && operands.size() > 0 && holds_quantized_weights(*this, operands[0])) return outputs;

  const auto is_known = [](const TensorInfo* input) { return static_cast<bool>(input->value); };
  const auto is_wanted = [&](const TensorInfo& output) {
    return !output.value && element_count(output.shape).value_or(max_elements) <= fold_limit;
  };
  // A loop may never end, so only a request, which can be cancelled, runs one.
  if (!kernel || (has_bodies(*this) && fold_limit < max_elements)) return outputs;
  if (std::ranges::all_of(operands.inputs, is_known) && std::ranges::all_of(outputs, is_wanted)) {
    const bool is_eager = fold_limit < max_elements;
    const std::uint64_t steps = is_eager || has_budget() ? kernel_steps(*this, operands, outputs) : 0;
    if (is_eager && steps > max_eager_steps) return outputs;
    spend(Resource::steps, steps);
    std::vector<Tensor> inputs(operands.size());
    std::ranges::transform(operands.inputs, inputs.begin(), &TensorInfo::value);
    std::ranges::transform(run_kernel(*this, operands.attributes, inputs, outputs), outputs.begin(), TensorInfo::of);
  }
  return outputs;
}

std::vector<Tensor> Op::evaluate(const Attributes& complete_attributes, std::span<const Tensor> inputs) const {
  const std::vector<TensorInfo> results = infer(KernelOperands(complete_attributes, inputs), max_elements);
  std::vector<Tensor> outputs(results.size());
  std::ranges::transform(results, outputs.begin(), &TensorInfo::value);
  return outputs;
}

const Op* find_op(std::string_view name) {
  const std::scoped_lock lock(registry_mutex);
  const auto found = registry().find(name);
  return found == registry().end() ? nullptr : found->second;
}

std::vector<const Op*> all_ops() {
  std::vector<const Op*> ops;
  const std::scoped_lock lock(registry_mutex);
  for (const auto& [name, op] : registry()) ops.push_back(op);
  return ops;
}

}  // namespace tercet
