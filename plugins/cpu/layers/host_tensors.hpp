#pragma once

#include "plugins/cpu/planner.hpp"

namespace tercet::cpu {

/// The current layer's inputs and outputs as row-major tensors, for code that is not this plugin's.
class HostTensors {
 public:
  explicit HostTensors(Planner& planner) {
    const Layer& layer = planner.layer();
    for (std::size_t input = 0; input < layer.inputs.size(); ++input) inputs_.push_back(planner.dense_input(input));
    for (const ValueId output : layer.outputs) {
      outputs_.push_back(planner.allocate(output, Layout::dense(row_major(planner.shape_of(output).size()))));
    }
  }

  std::vector<Tensor> inputs(const Frame& frame) const { return wrap(inputs_, frame); }
  std::vector<Tensor> outputs(const Frame& frame) const { return wrap(outputs_, frame); }

 private:
  static std::vector<Tensor> wrap(const std::vector<View>& views, const Frame& frame) {
    std::vector<Tensor> tensors;
    tensors.reserve(views.size());
    for (const View& view : views) tensors.emplace_back(view.type, view.shape, frame.at<void>(view.address));
    return tensors;
  }

  std::vector<View> inputs_;
  std::vector<View> outputs_;
};

}  // namespace tercet::cpu
