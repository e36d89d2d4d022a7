#include "core/passes/wide_products.hpp"

#include <algorithm>
#include <optional>

#include "core/passes/graph_copy.hpp"
#include "tercet/plugin/builder.hpp"
#include "tercet/plugin/ops.hpp"

namespace tercet {
namespace {

using namespace passes;

/// Slices that start at a multiple of this stay aligned for any device's vectors.
constexpr std::int64_t channel_multiple = 8;
/// It keeps the search for partners linear in the size of the graph.
constexpr std::size_t max_siblings = 32;

/// A product with constant weights, perhaps followed by a bias and an activation.
struct Sibling {
  std::vector<const Node*> nodes;
  /// The axis of the output channels, in the weights and in the result.
  std::int64_t weight_axis;
  std::int64_t axis;

  const Tensor& weights() const { return nodes.front()->inputs[1].known(); }
  std::int64_t channels() const { return weights().shape()[weight_axis]; }
};

bool is_bias(Value value, const Sibling& sibling) {
  const std::int64_t axis = value.rank() - (sibling.nodes.front()->output().rank() - sibling.axis);
  return value.known() && axis >= 0 && value.shape()[axis] == sibling.channels() &&
         element_count(value.shape()) == sibling.channels();
}

std::optional<Sibling> as_sibling(const Node& node, const Readers& readers) {
  const bool is_matrix_product = node.is(ops::MatMul) && node.inputs[1].rank() == 2;
  if (!is_matrix_product && !node.is(ops::Convolution)) return std::nullopt;
  if (node.output().type() != f32 || !node.inputs[1].known() || readers.only(node.inputs[1]) == nullptr)
    return std::nullopt;
  Sibling sibling{{&node},
                  is_matrix_product && !node.attributes.flag("transpose_b") ? 1 : 0,
                  is_matrix_product ? node.output().rank() - 1 : 1};
  const auto next = [&] { return readers.only(sibling.nodes.back()->output()); };
  const auto next_is = [&](std::initializer_list<const Op*> ops) {
    return next() != nullptr && std::ranges::count(ops, next()->op) != 0;
  };
  if (next_is({&ops::Add}) && is_bias(next()->inputs[1], sibling) && next()->output().rank() == node.output().rank()) {
    sibling.nodes.push_back(next());
  }
  if (next_is({&ops::Relu, &ops::Clamp, &ops::Swish, &ops::HSwish, &ops::Gelu})) sibling.nodes.push_back(next());
  // A slice would need a launch of its own for what the product could have done as it wrote.
  const bool writes_on =
      next_is({&ops::Add, &ops::Multiply, &ops::Concat}) || readers.is_output(sibling.nodes.back()->output());
  if (writes_on || sibling.channels() == 0 || sibling.channels() % channel_multiple != 0) return std::nullopt;
  return sibling;
}

bool are_alike(const Sibling& a, const Sibling& b) {
  const auto same_op = [](const Node* x, const Node* y) { return x->op == y->op && x->attributes == y->attributes; };
  if (!std::ranges::equal(a.nodes, b.nodes, same_op)) return false;
  Shape shape = a.weights().shape();
  shape[a.weight_axis] = b.channels();
  return shape == b.weights().shape();
}

/// The first has the others merged into it.
std::vector<Sibling> siblings_of(const Node& node, const Readers& readers, const GraphCopy& copy) {
  std::vector<Sibling> siblings;
  const std::optional<Sibling> first = as_sibling(node, readers);
  if (!first || readers.of(node.inputs[0]).size() > max_siblings) return siblings;
  for (const Node* reader : readers.of(node.inputs[0])) {
    if (reader->index < node.index || reader->inputs[0] != node.inputs[0] || copy.image(reader->output())) continue;
    const std::optional<Sibling> other = as_sibling(*reader, readers);
    if (other && are_alike(*first, *other)) siblings.push_back(*other);
  }
  return siblings;
}

/// The second inputs of the siblings' nodes at `place`, side by side: weights, or biases.
Tensor joined_constants(std::span<const Sibling> siblings, std::size_t place) {
  std::vector<Tensor> parts;
  for (const Sibling& sibling : siblings) {
    Shape bias(sibling.nodes.front()->output().rank() - sibling.axis, 1);
    bias.front() = sibling.channels();
    parts.push_back(place == 0 ? sibling.weights() : sibling.nodes[place]->inputs[1].known().reshaped(bias));
  }
  return ops::Concat.evaluate({{"axis", place == 0 ? siblings.front().weight_axis : 0}}, parts).front();
}

void merge(std::span<const Sibling> siblings, GraphCopy& copy) {
  const Sibling& first = siblings.front();
  Value wide = copy.image(first.nodes.front()->inputs[0]);
  for (std::size_t place = 0; place < first.nodes.size(); ++place) {
    Layers layers;
    for (const Sibling& sibling : siblings) std::ranges::copy(sibling.nodes[place]->layers, std::back_inserter(layers));
    const Builder build(copy.graph(), std::move(layers));
    const Node& node = *first.nodes[place];
    std::vector inputs{wide};
    if (node.inputs.size() == 2) inputs.push_back(build.constant(joined_constants(siblings, place)));
    wide = build(*node.op, std::move(inputs), node.attributes);
  }
  for (std::int64_t start = 0; const Sibling& sibling : siblings) {
    const Builder build(copy.graph(), sibling.nodes.back()->layers);
    const Value part = build.slice(wide, first.axis, start, start + sibling.channels());
    start += sibling.channels();
    for (const Node* node : sibling.nodes) copy.bind(node->output(), part);
  }
}

}  // namespace

Graph merge_sibling_products(const Graph& graph) {
  const Readers readers(graph);
  GraphCopy copy(graph);
  for (const Node* node : graph.nodes()) {
    if (!node->outputs.empty() && copy.image(node->output())) continue;
    if (const std::vector<Sibling> siblings = siblings_of(*node, readers, copy); siblings.size() > 1) {
      merge(siblings, copy);
    } else {
      copy.copy(*node);
    }
  }
  return copy.finish();
}

}  // namespace tercet
