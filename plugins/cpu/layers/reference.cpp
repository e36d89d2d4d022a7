#include <algorithm>

#include "plugins/cpu/layers/kernels.hpp"
#include "plugins/cpu/planner.hpp"

namespace tercet::cpu {

void plan_reference(Planner& planner) {
  const Layer& layer = planner.layer();
  std::vector<View> views;
  views.reserve(layer.inputs.size() + layer.outputs.size());
  for (std::size_t input = 0; input < layer.inputs.size(); ++input) views.push_back(planner.dense_input(input));
  for (std::size_t port = 0; port < layer.outputs.size(); ++port) {
    views.push_back(planner.output(Layout::dense(row_major(planner.shape_of(layer.outputs[port]).size())), port));
  }
  const auto run = [&layer, views](const Frame& frame) {
    std::vector<Tensor> tensors(views.size());
    std::ranges::transform(views, tensors.begin(), [&](const View& view) {
      return Tensor(view.type, view.shape, frame.at<std::byte>(view.address));
    });
    const std::span all(tensors);
    const std::vector<Tensor> results = layer.op->evaluate(layer.attributes, all.first(layer.inputs.size()));
    for (std::size_t port = 0; port < results.size(); ++port) {
      std::ranges::copy(results[port].bytes(), all[layer.inputs.size() + port].bytes().begin());
    }
  };
  planner.add_step(reference_kernel_name, run, layer.op->macs ? planner.macs() : 0);
}

}  // namespace tercet::cpu
