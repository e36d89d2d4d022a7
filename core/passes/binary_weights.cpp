#include "core/passes/binary_weights.hpp"

#include <cmath>
#include <map>
#include <set>

#include "core/passes/bodies.hpp"
#include "core/passes/channel_layout.hpp"
#include "core/passes/graph_copy.hpp"
#include "core/passes/matching.hpp"
#include "tercet/plugin/fail.hpp"

namespace tercet::passes {
namespace {

struct BinaryWeights {
  Value value;
  double error;
};

/// Of all binary filters, this one is the nearest to the layer's own. Zero counts as positive.
BinaryWeights nearest_binary(const Node& layer, const ChannelLayout& layout, Graph& graph) {
  const Tensor& weights = layer.inputs[1].known();
  const std::span<const float> exact = weights.data<float>();
  Reals sums(layout.count());
  layout.for_each_run([&](std::int64_t filter, std::int64_t first) {
    for (const float weight : exact.subspan(first, layout.inner)) sums[filter] += std::abs(weight);
  });

  const Tensor binary(f32, weights.shape());
  float* next = binary.data<float>().data();
  double squared_norm = 0;
  double squared_error = 0;
  layout.for_each_run([&](std::int64_t filter, std::int64_t first) {
    const auto size = static_cast<float>(sums[filter] / static_cast<double>(layout.outer * layout.inner));
    for (const double weight : exact.subspan(first, layout.inner)) {
      *next++ = weight < 0 ? -size : size;
      squared_norm += weight * weight;
      squared_error += (std::abs(weight) - size) * (std::abs(weight) - size);
    }
  });
  if (!std::isfinite(squared_norm)) {
    fail("{}: its weights are not all finite", describe_layer(layer.name(), layer.op->name));
  }
  return {graph.add_constant(binary, layer.inputs[1].node->layers),
          squared_norm > 0 ? std::sqrt(squared_error / squared_norm) : 0};
}

/// A product of two computed tensors, as in attention, is no dense layer.
bool has_filters(const Node& node) {
  const auto is_computed = [](Value value) {
    while (is_one_of(*value.node, {&ops::Convert, &ops::Multiply, &ops::Subtract}) && !value.known()) {
      value = value.node->inputs[0];
    }
    return !value.known();
  };
  return is_one_of(node, convolution_ops()) || (node.is(ops::MatMul) && !std::ranges::all_of(node.inputs, is_computed));
}

class Binarizer {
 public:
  Binarizer(const std::vector<std::string>& keep_float, std::vector<BinarizedLayer>& layers)
      : keep_float_(keep_float.begin(), keep_float.end()), unmatched_(keep_float_), layers_(layers) {}

  Graph apply(const Graph& graph) {
    GraphCopy copy(graph);
    // Layers that read one constant as the same filters go on sharing it.
    std::map<Ints, BinaryWeights> made;
    for (const Node* node : graph.nodes()) {
      if (has_filters(*node)) layers_.push_back({node->name(), std::string(node->op->name), {}, reason_to_keep(*node)});
      if (!has_filters(*node) || !layers_.back().reason.empty()) {
        copy.copy(*node);
        continue;
      }
      const ChannelLayout layout = *layout_of(*node, Side::output);
      const auto [place, is_new] = made.try_emplace(
          {static_cast<std::int64_t>(node->inputs[1].id()), layout.groups, layout.outer, layout.inner});
      if (is_new) place->second = nearest_binary(*node, layout, copy.graph());
      layers_.back().weight_error = place->second.error;
      std::vector<Value> inputs = copy.inputs_of(*node);
      inputs[1] = place->second.value;
      copy.bind(*node, copy.graph().add_copy(*node, std::move(inputs)));
    }
    return copy.finish();
  }

  void check_names() const {
    if (unmatched_.empty()) return;
    fail("'{}' is to stay in float, but no convolution or dense layer has that name", *unmatched_.begin());
  }

 private:
  std::string reason_to_keep(const Node& layer) {
    for (const std::string& name : layer.layers) unmatched_.erase(name);
    if (std::ranges::any_of(layer.layers, [&](const std::string& name) { return keep_float_.contains(name); })) {
      return "it was named";
    }
    if (!layout_of(layer, Side::output)) return "its second input is not a constant of floats";
    return layer.is(ops::MatMul) && layer.inputs[1].rank() != 2 ? "its weights are not one matrix" : "";
  }

  std::set<std::string> keep_float_;
  std::set<std::string> unmatched_;
  std::vector<BinarizedLayer>& layers_;
};

}  // namespace

bool has_binary_weights(const Node& layer) {
  const ChannelLayout layout = *layout_of(layer, Side::output);
  const float* weights = layer.inputs[1].known().data<float>().data();
  for (std::int64_t filter = 0; filter < layout.count(); ++filter) {
    const float* first =
        weights + (filter / layout.channels * layout.outer * layout.channels + filter % layout.channels) * layout.inner;
    for (std::int64_t run = 0; run < layout.outer; ++run) {
      const std::span values(first + run * layout.channels * layout.inner, layout.inner);
      if (std::ranges::any_of(values, [&](float value) { return std::abs(value) != std::abs(*first); })) return false;
    }
  }
  return true;
}

Graph binarize_weights(const Graph& graph, const std::vector<std::string>& keep_float,
                       std::vector<BinarizedLayer>& layers) {
  Binarizer binarizer(keep_float, layers);
  Graph result = apply_everywhere(graph, [&](const Graph& each) { return binarizer.apply(each); });
  binarizer.check_names();
  return result;
}

}  // namespace tercet::passes
