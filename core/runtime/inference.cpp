#include "core/runtime/inference.hpp"

#include <algorithm>
#include <optional>

#include "tercet/plugin/fail.hpp"
#include "tercet/plugin/text.hpp"

namespace tercet {
namespace {

std::optional<std::size_t> find_port(const std::vector<Port>& ports, std::string_view name) {
  const auto found =
      std::ranges::find_if(ports, [&](const Port& port) { return std::ranges::count(port.names, name); });
  return found == ports.end() ? std::nullopt : std::optional<std::size_t>(found - ports.begin());
}

std::string port_names(const std::vector<Port>& ports) {
  std::vector<std::string> names(ports.size());
  std::ranges::transform(ports, names.begin(), &Port::name);
  return quoted_list(names);
}

[[noreturn]] void fail_unknown_name(const Program& program, std::string_view name) {
  fail("{}: there is no tensor '{}'; the inputs are {}, and the outputs {}", program.source, name,
       port_names(program.inputs), port_names(program.outputs));
}

/// The inputs or the outputs of a program, for checks and their messages.
struct Side {
  const Program& program;
  const std::vector<Port>& ports;
  std::string_view noun;

  const Port& at(std::size_t index) const {
    if (index >= ports.size()) fail("{}: there is no {} {}; it has {}", program.source, noun, index, ports.size());
    return ports[index];
  }

  void check_fit(std::size_t index, const Tensor& tensor) const {
    const Port& port = at(index);
    if (!tensor) fail("{}: {} '{}' was given no tensor", program.source, noun, port.name());
    const auto fits = [](Dim wanted, std::int64_t size) { return compatible(wanted, size); };
    if (tensor.type() != port.type || !std::ranges::equal(port.shape, tensor.shape(), fits)) {
      fail("{}: {} '{}' takes {} {}, but was given {} {}", program.source, noun, port.name(), to_string(port.type),
           to_string(port.shape), to_string(tensor.type()), to_string(tensor.shape()));
    }
  }

  const Tensor& allocated(std::size_t index, Tensor& tensor) const {
    if (tensor) return tensor;
    const Port& port = ports[index];
    if (!is_static(port.shape)) {
      fail("{}: {} '{}' has no tensor yet, and its shape {} has unknown sizes", program.source, noun, port.name(),
           to_string(port.shape));
    }
    return tensor = Tensor::zeros(port.type, to_shape(port.shape));
  }
};

Side inputs_of(const Program& program) { return {program, program.inputs, "input"}; }
Side outputs_of(const Program& program) { return {program, program.outputs, "output"}; }

bool overlap(const Tensor& a, const Tensor& b) {
  const auto x = a.bytes();
  const auto y = b.bytes();
  return std::less()(x.data(), y.data() + y.size()) && std::less()(y.data(), x.data() + x.size());
}

bool same_place(const Tensor& a, const Tensor& b) {
  return a.bytes().data() == b.bytes().data() && a.shape() == b.shape();
}

}  // namespace

Inference::Inference(std::shared_ptr<const Program> program)
    : program_(std::move(program)),
      inputs_(program_->inputs.size()),
      outputs_(program_->outputs.size()),
      output_is_callers_(outputs_.size()),
      input_overlaps_(inputs_.size()),
      variables_(program_->variables),
      runner_(program_->stage->create_runner()),
      operands_(inputs_.size() + 2 * program_->variables.size()),
      results_(outputs_.size() + program_->variables.size()) {}

void Inference::set_tensor(std::string_view name, const Tensor& tensor) {
  if (const auto input = find_port(program_->inputs, name)) return set_input(*input, tensor);
  if (const auto output = find_port(program_->outputs, name)) return set_output(*output, tensor);
  fail_unknown_name(*program_, name);
}

void Inference::set_input(std::size_t index, const Tensor& tensor) {
  inputs_of(*program_).check_fit(index, tensor);
  inputs_[index] = tensor;
  bindings_changed_ = true;
}

void Inference::set_output(std::size_t index, const Tensor& tensor) {
  outputs_of(*program_).at(index);
  if (tensor) outputs_of(*program_).check_fit(index, tensor);
  outputs_[index] = tensor;
  output_is_callers_[index] = static_cast<bool>(tensor);
  bindings_changed_ = true;
}

const Tensor& Inference::tensor(std::string_view name) {
  if (const auto index = find_port(program_->inputs, name)) return input(*index);
  if (const auto index = find_port(program_->outputs, name)) return output(*index);
  fail_unknown_name(*program_, name);
}

const Tensor& Inference::input(std::size_t index) {
  inputs_of(*program_).at(index);
  return inputs_of(*program_).allocated(index, inputs_[index]);
}

const Tensor& Inference::output(std::size_t index) {
  outputs_of(*program_).at(index);
  return outputs_of(*program_).allocated(index, outputs_[index]);
}

std::size_t Inference::find_variable(std::string_view name) const {
  std::vector<Port> ports(program_->variables.size());
  std::ranges::transform(program_->variables, ports.begin(), &Variable::port);
  if (const auto index = find_port(ports, name)) return *index;
  fail("{}: there is no variable '{}'; it has {}", program_->source, name, ports.empty() ? "none" : port_names(ports));
}

Tensor Inference::get_state(std::string_view name) const { return variables_.get(find_variable(name)); }

void Inference::set_state(std::string_view name, const Tensor& tensor) {
  const std::size_t index = find_variable(name);
  Side{*program_, {program_->variables[index].port}, "variable"}.check_fit(0, tensor);
  variables_.set(index, tensor);
}

void Inference::reset_state(std::string_view name) { variables_.reset(find_variable(name)); }

void Inference::run(const std::atomic<bool>& cancelled) {
  try {
    if (cancelled) throw Cancelled();
    load_inputs();
    std::ranges::copy(outputs_, results_.begin());
    const std::span next_values = std::span(results_).subspan(outputs_.size());
    variables_.bind(std::span(operands_).subspan(inputs_.size()), next_values);
    runner_->run(operands_, results_, cancelled);
    for (std::size_t index = 0; index < outputs_.size(); ++index) store_output(index, results_[index]);
    variables_.advance(next_values);
  } catch (...) {
    rethrow_with_context(program_->source);
  }
}

void Inference::find_overlaps() {
  const std::span outputs(outputs_);
  for (std::size_t input = 0; input < inputs_.size(); ++input) {
    input_overlaps_[input] =
        std::ranges::any_of(outputs, [&](const Tensor& output) { return overlap(inputs_[input], output); });
  }
  for (std::size_t a = 0; a < outputs.size(); ++a) {
    for (std::size_t b = 0; output_is_callers_[a] && b < outputs.size(); ++b) {
      if (a != b && overlap(outputs[a], outputs[b])) {
        fail("outputs '{}' and '{}' share memory", program_->outputs[a].name(), program_->outputs[b].name());
      }
    }
  }
  bindings_changed_ = false;
}

void Inference::load_inputs() {
  if (bindings_changed_) find_overlaps();
  for (std::size_t index = 0; index < inputs_.size(); ++index) {
    if (!inputs_[index]) fail("input '{}' was not set", program_->inputs[index].name());
    operands_[index] = inputs_[index];
    if (input_overlaps_[index]) operands_[index] = inputs_[index].clone();
  }
}

void Inference::store_output(std::size_t index, const Tensor& tensor) {
  if (same_place(outputs_[index], tensor)) return;
  if (output_is_callers_[index]) {
    fail("output '{}' has shape {} for these inputs, but its tensor was set with shape {}",
         program_->outputs[index].name(), to_string(tensor.shape()), to_string(outputs_[index].shape()));
  }
  outputs_[index] = tensor;
}

}  // namespace tercet
