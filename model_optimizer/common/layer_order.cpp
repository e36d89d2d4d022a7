#include "model_optimizer/common/layer_order.hpp"

#include <algorithm>
#include <unordered_map>

#include "tercet/plugin/fail.hpp"
#include "tercet/plugin/graph.hpp"

namespace tercet {
namespace {

using Writers = std::unordered_map<std::string_view, std::size_t>;

Writers find_writers(const std::vector<LayerLinks>& layers) {
  Writers writers(layers.size());
  for (std::size_t index = 0; index < layers.size(); ++index) {
    for (const std::string_view tensor : layers[index].writes) {
      if (!tensor.empty() && !writers.emplace(tensor, index).second) {
        fail("layers '{}' and '{}' both write tensor '{}'", layers[writers[tensor]].name, layers[index].name, tensor);
      }
    }
  }
  return writers;
}

/// The roots and all that they read, depth first. It keeps its own stack, as a chain can be a million layers long.
std::vector<std::size_t> visit(const std::vector<LayerLinks>& layers, const Writers& writers,
                               const std::vector<std::size_t>& roots) {
  enum class State : std::uint8_t { unseen, open, done };
  std::vector<State> states(layers.size(), State::unseen);
  std::vector<std::size_t> reads_followed(layers.size());
  std::vector<std::size_t> order;
  std::vector<std::size_t> path;
  const auto enter = [&](std::size_t index) {
    if (states[index] == State::open) {
      fail("{} is part of a cycle: it depends on its own output", describe_layer(layers[index].name, layers[index].op));
    }
    if (states[index] == State::done) return;
    states[index] = State::open;
    path.push_back(index);
  };
  for (const std::size_t root : roots) {
    enter(root);
    while (!path.empty()) {
      const std::size_t index = path.back();
      if (reads_followed[index] < layers[index].reads.size()) {
        const auto writer = writers.find(layers[index].reads[reads_followed[index]++]);
        if (writer != writers.end()) enter(writer->second);
      } else {
        states[index] = State::done;
        order.push_back(index);
        path.pop_back();
      }
    }
  }
  return order;
}

}  // namespace

std::vector<std::size_t> order_layers(const std::vector<LayerLinks>& layers,
                                      const std::vector<std::string_view>& outputs,
                                      const std::vector<std::string_view>& given) {
  Writers writers = find_writers(layers);
  for (const std::string_view tensor : given) writers.erase(tensor);
  std::vector<std::size_t> last_layers;
  for (const std::string_view output : outputs) {
    if (writers.contains(output)) last_layers.push_back(writers.at(output));
  }
  std::vector<std::size_t> needed = visit(layers, writers, last_layers);
  std::sort(needed.begin(), needed.end());
  return visit(layers, writers, needed);
}

}  // namespace tercet
