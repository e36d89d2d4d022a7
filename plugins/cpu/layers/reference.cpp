#include <algorithm>

#include "plugins/cpu/layers/host_tensors.hpp"
#include "plugins/cpu/layers/kernels.hpp"

namespace tercet::cpu {

void plan_reference(Planner& planner) {
  const Layer& layer = planner.layer();
  const auto run = [&layer, tensors = HostTensors(planner)](const Frame& frame) {
    const std::vector<Tensor> results = layer.op->evaluate(layer.attributes, tensors.inputs(frame));
    const std::vector<Tensor> outputs = tensors.outputs(frame);
    for (std::size_t port = 0; port < results.size(); ++port) {
      std::ranges::copy(results[port].bytes(), outputs[port].bytes().begin());
    }
  };
  planner.add_step(reference_kernel_name, run, layer.op->macs ? planner.macs() : 0);
}

}  // namespace tercet::cpu
