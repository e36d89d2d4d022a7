#include "model_optimizer/onnx/control_flow.hpp"

#include <algorithm>

namespace tercet::onnx {
namespace {

constexpr Operator operators[] = {
    {"If", nullptr, 1, "else_branch then_branch"},
    {"Loop", nullptr, any_number, "body"},
    {"Scan", nullptr, any_number,
     "body directions num_scan_inputs scan_input_axes scan_input_directions scan_output_axes scan_output_directions"},
};

}  // namespace

Value tensor_of(const Binding& binding) {
  if (!binding.value) fail("a tensor is needed where there is {}", binding.sequence ? "a sequence" : "none");
  return binding.value;
}

Bindings Control::translate_body(const SourceGraph& source, BodyDraft& draft, const Bindings& inputs,
                                 Scope& outer) const {
  if (source.inputs.size() != inputs.size()) {
    fail("its subgraph has {} inputs, but needs {}", source.inputs.size(), inputs.size());
  }
  Destination destination(draft.graph());
  Scope inner{destination, scope.opset, layer.full_name + "/", scope.arguments, &outer, &draft};
  for (std::size_t place = 0; place < inputs.size(); ++place) inner.tensors[source.inputs[place].name] = inputs[place];
  Bindings outputs = translator.translate(source, source.outputs, inner);
  if (!destination.refusals.empty()) throw RefusedBody(std::move(destination.refusals));
  return outputs;
}

JoinAxis Control::join_axis_of(const Sequence& sequence, std::size_t port) const {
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

const Operator* find_control_operator(std::string_view name) {
  const auto* const found = std::ranges::find(operators, name, &Operator::names);
  return found == std::end(operators) ? nullptr : found;
}

Bindings translate_control_flow(Translator& translator, const Layer& layer, const Bindings& inputs, Scope& scope) {
  const Control control{translator, layer, scope};
  if (layer.node.op == "Loop") return translate_loop(control, inputs);
  if (layer.node.op == "Scan") return translate_scan(control, inputs);
  if (inputs.empty()) fail("it has no condition");
  return translate_if(control, tensor_of(inputs.front()));
}

}  // namespace tercet::onnx
