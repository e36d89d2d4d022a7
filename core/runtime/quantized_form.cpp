#include "core/runtime/quantized_form.hpp"

#include "core/passes/bodies.hpp"
#include "core/passes/passes.hpp"
#include "core/passes/quantization/quantization.hpp"
#include "tercet/plugin/ops.hpp"

namespace tercet {
namespace {

using passes::QuantizationSupport;

/// Asks the device about a small picture.
QuantizationSupport support_of(const Target::Member& member) {
  Graph graph;
  const Builder build(graph, {"probe"});
  const Value x = graph.add_input({"x"}, {f32, {1, 8, 8, 8}});
  const Value codes = build(ops::Quantize, {x, build.scalar(f32, 1), build.scalar(u8, 0)});
  const Value rounded = build(ops::Round, {x}, {{"mode", "half_to_even"}});
  const Readers readers(graph);
  const auto takes = [&](Value value) { return member.refusal(*value.node, readers).empty(); };
  return takes(codes)     ? QuantizationSupport::integers
         : takes(rounded) ? QuantizationSupport::rounding
                          : QuantizationSupport::clamping;
}

}  // namespace

Graph with_quantization_for(const Target& target, Graph graph) {
  bool is_quantized = false;
  passes::for_all_nodes(graph, [&](const Node& node) { is_quantized = is_quantized || passes::is_quantization(node); });
  if (!is_quantized) return graph;
  const Target::Member& first = target.members.front();
  // The first device must keep its layers, and any other may be given one.
  QuantizationSupport support = support_of(first);
  for (const Target::Member& member : target.members) {
    if (support_of(member) != QuantizationSupport::integers) support = std::max(support, QuantizationSupport::rounding);
  }
  graph = passes::apply_everywhere(
      graph, [&](const Graph& part) { return passes::lower_quantization(part, support, first.options.optimize); });
  return first.options.optimize ? optimize(graph) : std::move(graph);
}

}  // namespace tercet
