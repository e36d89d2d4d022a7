#include "core/runtime/inference.hpp"

#include <algorithm>
#include <optional>

#include "core/support/text.hpp"
#include "tercet/plugin/fail.hpp"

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
      slots_(program_->slot_count),
      output_is_callers_(program_->outputs.size()),
      input_overlaps_(inputs_.size()) {
  for (const Program::PlacedStage& placed : program_->stages) {
    stages_.push_back({placed.stage->create_runner(), std::vector<Tensor>(placed.input_slots.size()),
                       std::vector<Tensor>(placed.output_slots.size())});
  }
}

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
  outputs_of(*program_).check_fit(index, tensor);
  output_slot(index) = tensor;
  output_is_callers_[index] = true;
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
  return outputs_of(*program_).allocated(index, output_slot(index));
}

std::vector<LayerCounter> Inference::counters() const {
  std::vector<LayerCounter> all;
  for (std::size_t stage = 0; stage < stages_.size(); ++stage) {
    for (LayerCounter& counter : stages_[stage].runner->counters()) {
      counter.device = program_->stages[stage].device;
      all.push_back(std::move(counter));
    }
  }
  return all;
}

void Inference::run(const std::atomic<bool>& cancelled) {
  try {
    if (cancelled) throw Cancelled();
    load_inputs();
    for (std::size_t index = 0; index < stages_.size(); ++index) {
      const Program::PlacedStage& placed = program_->stages[index];
      StageState& stage = stages_[index];
      const auto in_slot = [&](std::size_t slot) -> const Tensor& { return slots_[slot]; };
      std::ranges::transform(placed.input_slots, stage.inputs.begin(), in_slot);
      std::ranges::transform(placed.output_slots, stage.outputs.begin(), in_slot);
      const auto run_stage = [&stage, &cancelled] { stage.runner->run(stage.inputs, stage.outputs, cancelled); };
      if (placed.streams) {
        placed.streams->run(run_stage);
      } else {
        run_stage();
      }
      for (std::size_t port = 0; port < stage.outputs.size(); ++port) {
        store_output(placed.output_slots[port], stage.outputs[port]);
      }
    }
  } catch (...) {
    rethrow_with_context(program_->source);
  }
}

void Inference::find_overlaps() {
  const std::span outputs(slots_.data() + inputs_.size(), output_is_callers_.size());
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
    slots_[index] = inputs_[index];
    if (input_overlaps_[index]) slots_[index] = inputs_[index].clone();
  }
}

void Inference::store_output(std::size_t slot, const Tensor& tensor) {
  if (same_place(slots_[slot], tensor)) return;
  const std::size_t output = slot - inputs_.size();
  if (output < output_is_callers_.size() && output_is_callers_[output]) {
    fail("output '{}' has shape {} for these inputs, but its tensor was set with shape {}",
         program_->outputs[output].name(), to_string(tensor.shape()), to_string(slots_[slot].shape()));
  }
  slots_[slot] = tensor;
}

}  // namespace tercet
