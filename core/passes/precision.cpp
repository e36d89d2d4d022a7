#include <cmath>

#include "core/passes/bodies.hpp"
#include "core/passes/graph_copy.hpp"
#include "core/passes/matching.hpp"
#include "core/passes/passes.hpp"
#include "tercet/plugin/numeric_ops.hpp"
#include "tercet/plugin/recurrent.hpp"

namespace tercet {
namespace {

using namespace passes;

/// Smaller constants save next to nothing.
constexpr std::size_t min_compressed_elements = 16;
/// Relative L2. Rounding within f16's normal range stays below half of this.
constexpr double max_compression_error = 1e-3;

bool is_narrow(ElementType type) { return type == f16 || type == bf16; }

Attributes widened(Attributes attributes) {
  for (const Attribute& attribute : attributes) {
    const auto* type = std::get_if<ElementType>(&attribute.value);
    if (type != nullptr && is_narrow(*type)) attributes.set(attribute.name, f32);
  }
  return attributes;
}

/// The ports of a body keep their types, as those of any graph do.
void widen_bodies(GraphCopy& copy, const Node& node) {
  const Builder build(copy.graph(), node.layers);
  std::vector<Value> inputs = node.inputs;
  for (Value& input : inputs) input = build.convert(copy.image(input), input.type());
  for (const Value result : outputs_of(build.node(*node.op, inputs, with_bodies_through(node, widen_to_f32)))) {
    copy.bind(node.output(result.port), is_narrow(result.type()) ? build.convert(result, f32) : result);
  }
}

/// Whether the node reads the value only as the weights of a product, or as a table of embeddings.
bool reads_as_weights(const Node& reader, Value value) {
  if (reader.is(ops::Gather)) return value.rank() >= 2;
  if (is_one_of(reader, {&ops::LSTMSequence, &ops::GRUSequence, &ops::RNNSequence})) {
    return value == reader.inputs.end()[-3] || value == reader.inputs.end()[-2];
  }
  return reader.is(ops::MatMul) || (is_one_of(reader, convolution_ops()) && reader.inputs[0] != value);
}

bool is_weights(const Node& node, const Readers& readers) {
  const Value value = node.output();
  if (!node.is(ops::Constant) || value.type() != f32 || value.known().size() < min_compressed_elements) return false;
  return !readers.is_output(value) &&
         std::ranges::all_of(readers.of(value), [&](const Node* reader) { return reads_as_weights(*reader, value); });
}

/// Null if an element would overflow, or if much of the tensor would vanish.
Tensor compressed(const Tensor& weights) {
  const Tensor narrow = weights.converted(f16);
  const std::span<const float> exact = weights.data<float>();
  const Tensor widened_again = narrow.converted(f32);
  const std::span<const float> rounded = widened_again.data<float>();
  double squared_norm = 0;
  double squared_error = 0;
  std::int64_t kept_less_lost = 0;
  for (std::size_t index = 0; index < exact.size(); ++index) {
    const double before = exact[index];
    const double after = rounded[index];
    if (!std::isfinite(after)) return {};
    squared_norm += before * before;
    squared_error += (after - before) * (after - before);
    if (before != 0) kept_less_lost += after != 0 ? 1 : -1;
  }
  const bool is_close = std::sqrt(squared_error) <= max_compression_error * std::sqrt(squared_norm);
  return is_close && kept_less_lost >= 0 ? narrow : Tensor();
}

}  // namespace

Graph widen_to_f32(const Graph& graph) {
  GraphCopy copy(graph);
  for (const Node* node : graph.nodes()) {
    const Value result = node->output();
    const bool gives_narrow = is_narrow(result.type());
    if (has_bodies(*node->op)) {
      widen_bodies(copy, *node);
    } else if (node->is(ops::BitCast)) {
      const Builder build(copy.graph(), node->layers);
      const Value bits =
          build(ops::BitCast, {build.convert(copy.image(node->inputs[0]), node->inputs[0].type())}, node->attributes);
      copy.bind(result, gives_narrow ? build.convert(bits, f32) : bits);
    } else if (node->is(ops::Convert) || (gives_narrow && node->inputs.empty())) {
      const Builder build(copy.graph(), node->layers);
      const Value given = node->is(ops::Parameter)  ? copy.add_input(*node, result.shape())
                          : node->is(ops::Constant) ? build.constant(result.known())
                                                    : build.convert(copy.image(node->inputs[0]), result.type());
      copy.bind(result, gives_narrow ? build.convert(given, f32) : given);
    } else if (gives_narrow) {
      copy.bind(*node, copy.graph().add(*node->op, copy.inputs_of(*node), widened(node->attributes), node->layers));
    } else {
      copy.copy(*node);
    }
  }
  return copy.finish();
}

Graph compress_to_f16(const Graph& graph) {
  const Readers readers(graph);
  GraphCopy copy(graph);
  for (const Node* node : graph.nodes()) {
    if (const Tensor narrow = is_weights(*node, readers) ? compressed(node->output().known()) : Tensor()) {
      const Builder build(copy.graph(), node->layers);
      copy.bind(node->output(), build.convert(build.constant(narrow), f32));
    } else {
      copy.copy(*node);
    }
  }
  return copy.finish();
}

}  // namespace tercet
