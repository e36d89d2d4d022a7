#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tercet/tensor.hpp"

namespace tercet {
class Store;
}

namespace tercet::cpu {

/// Makes a layer's packed weights, or maps them from the cache or an exported model. One thread at a time.
/// A copy may be kept, to pack when planning.
class Packer {
 public:
  /// `layer` is the index of the layer's node.
  Packer(Store& store, std::size_t layer) : store_(&store), layer_(layer) {}

  /// As `Store::packed`. `form` names the layout; calls with one form are told apart by their order.
  Tensor pack(std::string_view form, const std::vector<Tensor>& sources, ElementType type, Shape shape,
              const std::function<void(const Tensor&)>& fill) const;

 private:
  Store* store_;
  std::size_t layer_;
  mutable std::vector<std::string> forms_;
};

}  // namespace tercet::cpu
