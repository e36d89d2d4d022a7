// If, Loop and Scan.
#include <algorithm>
#include <array>

#include "model_optimizer/onnx/translator.hpp"

namespace tercet::onnx {
namespace {

using Values = std::vector<Value>;

Value tensor_of(const Binding& binding) {
  if (!binding.value) fail("a tensor is needed where there is {}", binding.sequence ? "a sequence" : "none");
  return binding.value;
}

void append(Values& values, const Values& more) { values.insert(values.end(), more.begin(), more.end()); }

/// A node with subgraphs, in its scope.
struct Control {
  Translator& translator;
  const Layer& layer;
  Scope& scope;

  LayerBuilder builder(BodyDraft& draft) const { return {draft.graph(), {layer.full_name}}; }

  /// Translates a subgraph into a body. `outer` is the scope of the graph directly around that.
  Bindings translate_body(const SourceGraph& source, BodyDraft& draft, const Bindings& inputs, Scope& outer) const {
    if (source.inputs.size() != inputs.size()) {
      fail("its subgraph has {} inputs, but needs {}", source.inputs.size(), inputs.size());
    }
    Destination destination(draft.graph());
    Scope inner{destination, scope.opset, layer.full_name + "/", scope.arguments, &outer, &draft};
    for (std::size_t place = 0; place < inputs.size(); ++place)
      inner.tensors[source.inputs[place].name] = inputs[place];
    Bindings outputs = translator.translate(source, source.outputs, inner);
    if (!destination.refusals.empty()) throw RefusedBody(std::move(destination.refusals));
    return outputs;
  }

  /// Elements that are only ever concatenated may differ in size along that axis, so they are not stacked.
  JoinAxis join_axis_of(const Sequence& sequence, std::size_t port) const {
    if (sequence.earlier) return sequence.earlier->join_axis;
    if (!layer.has_output(port)) return std::nullopt;
    for (const SourceNode& reader : scope.source->nodes) {
      if (reader.op != "ConcatFromSequence" || reader.inputs != std::vector{layer.node.outputs[port]}) continue;
      const auto number = [&](std::string_view name) -> const std::int64_t* {
        const auto found = std::ranges::find(reader.attributes, name, &SourceAttribute::name);
        return found == reader.attributes.end() ? nullptr : std::get_if<std::int64_t>(&found->value);
      };
      if (number("axis") != nullptr && (number("new_axis") == nullptr || *number("new_axis") == 0))
        return *number("axis");
    }
    return std::nullopt;
  }
};

class IfTranslation {
 public:
  explicit IfTranslation(const Control& control) : control_(control), layer_(control.layer) {}

  Bindings run(Value condition) {
    if (const Tensor choice = layer_.fixed(condition)) {
      if (choice.type() != boolean || choice.size() != 1) fail("the condition must be one boolean");
      Scope& scope = control_.scope;
      Scope inner{scope.destination, scope.opset, layer_.full_name + "/", scope.arguments, &scope};
      const SourceGraph& branch = source_of(choice.data<bool>()[0] ? 0 : 1);
      return control_.translator.translate(branch, branch.outputs, inner);
    }

    Values results;
    try {
      results = add_if(
          layer_.destination, {layer_.full_name}, condition, [&](BodyDraft& draft) { return branch(0, draft); },
          [&](BodyDraft& draft) { return branch(1, draft); });
    } catch (const RefusedBody&) {
      refusals_[0].insert(refusals_[0].end(), refusals_[1].begin(), refusals_[1].end());
      throw RefusedBody(refusals_[0]);
    }
    Bindings outputs;
    std::span rest(results);
    for (std::size_t port = 0; !rest.empty(); ++port) {
      const auto found = sequences_.find(port);
      if (found == sequences_.end()) {
        outputs.push_back({rest.front()});
        rest = rest.subspan(1);
        continue;
      }
      const Passage& passage = found->second;
      if (rest.size() < packed_count(passage.join_axis)) fail("only one of its branches gives a sequence");
      outputs.push_back(holding({{unpack(layer_.build, rest, passage.join_axis)}, passage.earlier}));
      rest = rest.subspan(packed_count(passage.join_axis));
    }
    return outputs;
  }

 private:
  /// How an output that is a sequence leaves the branches.
  struct Passage {
    std::shared_ptr<EarlierElements> earlier;
    JoinAxis join_axis;
    /// Of the packed values, once a branch has given elements.
    std::vector<TensorInfo> packed{};
  };

  const SourceGraph& source_of(std::size_t side) const {
    return layer_.graph(side == 0 ? "then_branch" : "else_branch");
  }

  Values branch(std::size_t side, BodyDraft& draft, bool is_scouting = false) {
    Bindings outputs;
    try {
      outputs = control_.translate_body(source_of(side), draft, {}, control_.scope);
      refusals_[side].clear();
    } catch (const RefusedBody& refused) {
      if (refusals_[side].empty()) refusals_[side] = refused.refusals;
      throw;
    }
    Values values;
    for (std::size_t port = 0; port < outputs.size(); ++port) {
      if (!outputs[port].sequence) {
        values.push_back(tensor_of(outputs[port]));
      } else if (!outputs[port].sequence->parts.empty() || !is_scouting) {
        append(values, packed(side, draft, *outputs[port].sequence, port));
      }
    }
    return values;
  }

  Values packed(std::size_t side, BodyDraft& draft, const Sequence& sequence, std::size_t port) {
    Passage& passage =
        sequences_.try_emplace(port, sequence.earlier, control_.join_axis_of(sequence, port)).first->second;
    if (passage.earlier != sequence.earlier)
      Sequence{{}, passage.earlier ? passage.earlier : sequence.earlier}.require_whole();
    const LayerBuilder build = control_.builder(draft);
    if (sequence.parts.empty() && passage.packed.empty()) {
      // Only the other branch can tell the elements' type and rank.
      BodyDraft scout;
      branch(1 - side, scout, true);
    }
    Values values;
    if (!sequence.parts.empty() || passage.packed.empty()) {
      values = pack(build, sequence, passage.join_axis);
      passage.packed.clear();
      for (const Value value : values) passage.packed.push_back({value.type(), value.shape()});
      return values;
    }
    for (const TensorInfo& info : passage.packed) {
      Shape shape(info.shape.size());
      std::transform(info.shape.begin() + 1, info.shape.end(), shape.begin() + 1,
                     [](Dim size) { return size.value_or(0); });
      values.push_back(build.constant(Tensor(info.type, shape)));
    }
    return values;
  }

  const Control& control_;
  const Layer& layer_;
  std::array<std::vector<Refusal>, 2> refusals_;
  /// By output.
  std::map<std::size_t, Passage> sequences_;
};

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

constexpr Operator operators[] = {
    {"If", nullptr, 1, "else_branch then_branch"},
    {"Loop", nullptr, any_number, "body"},
    {"Scan", nullptr, any_number,
     "body directions num_scan_inputs scan_input_axes scan_input_directions scan_output_axes scan_output_directions"},
};

}  // namespace

const Operator* find_control_operator(std::string_view name) {
  const auto* const found = std::ranges::find(operators, name, &Operator::name);
  return found == std::end(operators) ? nullptr : found;
}

Bindings translate_control_flow(Translator& translator, const Layer& layer, const Bindings& inputs, Scope& scope) {
  const Control control{translator, layer, scope};
  if (layer.node.op == "Loop") return LoopTranslation(control, inputs).run();
  if (layer.node.op == "Scan") return translate_scan(control, inputs);
  if (inputs.empty()) fail("it has no condition");
  return IfTranslation(control).run(tensor_of(inputs.front()));
}

}  // namespace tercet::onnx
