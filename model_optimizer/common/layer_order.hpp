#pragma once

#include <string_view>
#include <vector>

namespace tercet {

/// How a layer of a source model is connected, by tensor names.
struct LayerLinks {
  std::string_view name;
  std::string_view op;
  std::vector<std::string_view> reads;
  std::vector<std::string_view> writes;
};

/// The indices of the layers that `outputs` need, each after those that it reads, and otherwise in the given order.
/// Tensors that no layer writes, and empty names, are passed over. Throws on a cycle, or a tensor with two writers.
/// The search stops at the tensors in `given`, such as those that the user makes inputs.
std::vector<std::size_t> order_layers(const std::vector<LayerLinks>& layers,
                                      const std::vector<std::string_view>& outputs,
                                      const std::vector<std::string_view>& given = {});

}  // namespace tercet
