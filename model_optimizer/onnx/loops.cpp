#include <algorithm>

#include "model_optimizer/onnx/control_flow.hpp"

namespace tercet::onnx {
namespace {

/// A sequence that the body only appends to leaves it in pieces. Any other is carried, stacked.
class LoopTranslation {
 public:
  LoopTranslation(const Control& control, const Bindings& inputs)
      : control_(control), layer_(control.layer), source_(layer_.graph("body")), inputs_(inputs) {
    inputs_.resize(std::max<std::size_t>(inputs_.size(), 2));
    carried_ = std::span(inputs_).subspan(2);
    if (source_.outputs.size() <= carried_.size()) fail("its body has too few outputs");
    earlier_.resize(carried_.size());
    for (std::size_t port = 0; port < carried_.size(); ++port) {
      if (!carried_[port].sequence) continue;
      earlier_[port] = std::make_shared<EarlierElements>(control.join_axis_of(*carried_[port].sequence, port));
    }
  }

  Bindings run() {
    for (;;) {
      try {
        return attempt();
      } catch (const Error&) {
        bool may_retry = false;
        for (std::size_t port = 0; port < earlier_.size(); ++port) {
          if (!earlier_[port] || !earlier_[port]->were_needed) continue;
          const Sequence& first = *carried_[port].sequence;
          if (first.earlier) first.earlier->were_needed = true;
          if (first.earlier || first.parts.empty()) throw;
          earlier_[port].reset();
          may_retry = true;
        }
        if (!may_retry) throw;
      }
    }
  }

 private:
  Bindings attempt() {
    const LayerBuilder& build = layer_.build;
    Values initial;
    for (std::size_t port = 0; port < carried_.size(); ++port) {
      if (earlier_[port]) continue;
      const Binding& first = carried_[port];
      initial.push_back(first.sequence ? pack(build, *first.sequence, {}).front() : tensor_of(first));
    }
    const Values results = add_loop(
        layer_.destination, {layer_.full_name}, inputs_[0].value, inputs_[1].value, initial,
        [&](BodyDraft& draft, Value iteration, const Values& carried) { return step(draft, iteration, carried); });

    Bindings outputs;
    auto last = results.begin();
    auto joined = results.begin() + std::ssize(initial);
    for (std::size_t port = 0; port < carried_.size(); ++port) {
      if (!earlier_[port]) {
        outputs.push_back(like(carried_[port], *last++));
        continue;
      }
      Sequence sequence = *carried_[port].sequence;
      if (is_extended_[port]) {
        sequence.parts.push_back(unpack(build, {joined, results.end()}, earlier_[port]->join_axis));
        joined += packed_count(earlier_[port]->join_axis);
      }
      outputs.push_back(holding(std::move(sequence)));
    }
    while (joined != results.end()) outputs.push_back({*joined++});
    return outputs;
  }

  static Binding like(const Binding& first, Value carried) {
    return first.sequence ? holding({{{carried, 0}}}) : Binding{carried};
  }

  /// A scalar, with the rank that the body declares for this input.
  Binding as_declared(const LayerBuilder& build, Value scalar, std::size_t place) const {
    const bool has_shape = place < source_.inputs.size() && source_.inputs[place].shape;
    return {has_shape ? build.unsqueeze(scalar, axis_range(0, std::ssize(*source_.inputs[place].shape))) : scalar};
  }

  LoopStep step(BodyDraft& draft, Value iteration, const Values& carried) {
    const LayerBuilder build = control_.builder(draft);
    Bindings given{as_declared(build, iteration, 0), as_declared(build, build.scalar(boolean, 1), 1)};
    auto next = carried.begin();
    for (std::size_t port = 0; port < carried_.size(); ++port) {
      given.push_back(earlier_[port] ? holding({{}, earlier_[port]}) : like(carried_[port], *next++));
    }
    const Bindings outputs = control_.translate_body(source_, draft, given, control_.scope);

    // With no condition to start on, the body's is ignored.
    LoopStep step{inputs_[1].value ? tensor_of(outputs.front()) : Value{}};
    is_extended_.assign(carried_.size(), false);
    for (std::size_t port = 0; port < carried_.size(); ++port) {
      const Binding& output = outputs[port + 1];
      if (!carried_[port].sequence) {
        step.carried.push_back(tensor_of(output));
        continue;
      }
      if (!output.sequence) fail("its body takes a sequence, but gives a tensor for it");
      if (output.sequence->earlier != earlier_[port]) given[port + 2].sequence->require_whole();
      if (!earlier_[port]) {
        output.sequence->require_whole();
        step.carried.push_back(pack(build, *output.sequence, {}).front());
      } else if (!output.sequence->parts.empty()) {
        append(step.pieces, pack(build, *output.sequence, earlier_[port]->join_axis));
        is_extended_[port] = true;
      }
    }
    for (const Binding& piece : std::span(outputs).subspan(1 + carried_.size())) {
      step.pieces.push_back(build.unsqueeze(tensor_of(piece), {0}));
    }
    return step;
  }

  const Control& control_;
  const Layer& layer_;
  const SourceGraph& source_;
  Bindings inputs_;
  std::span<const Binding> carried_;
  // By carried value. The first is null unless it is a sequence that leaves in pieces.
  std::vector<std::shared_ptr<EarlierElements>> earlier_;
  std::vector<bool> is_extended_;
};

/// Adds the loop of a Scan to the graph of `scope`.
Values add_scan(const Control& control, const Values& inputs, std::size_t states, Scope& scope) {
  const Layer& layer = control.layer;
  const SourceGraph& source = layer.graph("body");
  if (source.outputs.size() < states) fail("its body has too few outputs");
  const auto list = [&](std::string_view name, std::size_t count) {
    Ints entries = layer.integers(name, Ints(count));
    if (entries.size() != count) fail("'{}' must have {} entries", name, count);
    return entries;
  };
  const Ints axes = list("scan_input_axes", inputs.size() - states);
  const Ints directions = list(layer.opset < 9 ? "directions" : "scan_input_directions", axes.size());
  const Ints output_axes = list("scan_output_axes", source.outputs.size() - states);
  const Ints output_directions = list("scan_output_directions", output_axes.size());

  const auto step = [&](BodyDraft& draft, Value iteration, const Values& carried) {
    const LayerBuilder inside = control.builder(draft);
    Bindings given;
    for (const Value state : carried) given.push_back({state});
    for (std::size_t index = 0; index < axes.size(); ++index) {
      const Value position = directions[index] == 0 ? iteration : inside.subtract(-1.0, iteration);
      given.push_back({inside.gather(draft.capture(inputs[states + index]), position, axes[index])});
    }
    LoopStep result;
    for (const Binding& output : control.translate_body(source, draft, given, scope)) {
      if (result.carried.size() < states) {
        result.carried.push_back(tensor_of(output));
      } else {
        result.pieces.push_back(inside.unsqueeze(tensor_of(output), {0}));
      }
    }
    return result;
  };
  Graph& graph = scope.destination.graph;
  const LayerBuilder build(graph, {layer.full_name});
  // The longest input, so that a shorter one is an error.
  Value steps = build.size(inputs[states], axes[0]);
  for (std::size_t index = 1; index < axes.size(); ++index) {
    steps = build.apply(ops::Maximum, steps, build.size(inputs[states + index], axes[index]));
  }
  Values results = add_loop(graph, {layer.full_name}, steps, {}, {inputs.begin(), inputs.begin() + states}, step);
  for (std::size_t index = 0; index < output_axes.size(); ++index) {
    Value& result = results[states + index];
    result = move_axis(build, output_directions[index] == 0 ? result : build.reverse(result, 0), 0, output_axes[index]);
  }
  return results;
}

}  // namespace

Bindings translate_loop(const Control& control, const Bindings& inputs) {
  return LoopTranslation(control, inputs).run();
}

Bindings translate_scan(const Control& control, Bindings given) {
  const Layer& layer = control.layer;
  // In opset 8, a list of lengths comes first, and every tensor has a batch axis.
  const bool has_batch = layer.opset < 9;
  if (has_batch && !given.empty()) {
    if (given.front().value) fail("sequence_lens is not supported");
    given.erase(given.begin());
  }
  Values inputs(given.size());
  std::ranges::transform(given, inputs.begin(), tensor_of);
  const std::int64_t scanned = layer.integer("num_scan_inputs");
  if (scanned < 1 || scanned > std::ssize(inputs)) fail("it cannot scan {} of {} inputs", scanned, inputs.size());
  const std::size_t states = inputs.size() - scanned;

  const auto scan_sample = [&](BodyDraft& draft, Value sample, const Values& /*carried*/) {
    const LayerBuilder build = control.builder(draft);
    Destination destination(draft.graph());
    Scope inner{.destination = destination, .outer = &control.scope, .body = &draft};
    Values parts = inputs;
    for (Value& part : parts) part = build.gather(draft.capture(part), sample, 0);
    LoopStep step{.pieces = add_scan(control, parts, states, inner)};
    for (Value& piece : step.pieces) piece = build.unsqueeze(piece, {0});
    return step;
  };
  Bindings outputs;
  for (const Value result : has_batch ? add_loop(layer.destination, {layer.full_name},
                                                 layer.build.size(inputs.back(), 0), {}, {}, scan_sample)
                                      : add_scan(control, inputs, states, control.scope)) {
    outputs.push_back({result});
  }
  return outputs;
}

}  // namespace tercet::onnx
