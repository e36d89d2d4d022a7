#pragma once

#include <functional>
#include <map>

#include "plugins/gpu/driver/card.hpp"
#include "tercet/plugin/graph.hpp"
#include "tercet/plugin/view.hpp"

namespace tercet::gpu {

using namespace strided;

/// A dense tensor on the device.
struct Constant {
  Memory memory;
  ElementType type = f32;
  Shape shape{};
};

/// Puts a graph's constants on the device, each form of each once.
class Constants {
 public:
  Constants(Card& card, Store& store) : card_(card), store_(store) {}

  Constant plain(Value value);
  /// `form` tells this layout of the value from others.
  Constant packed(Value value, std::string_view form, ElementType type, const Shape& shape,
                  const std::function<void(const Tensor&)>& fill);
  /// The elements that `view` sees in the f32 value, in its order, with the last axis padded with zeros to a multiple
  /// of `chunk`. Throws if one does not fit the type.
  Constant rearranged(Value value, const View& view, ElementType type, Index chunk);

 private:
  Card& card_;
  Store& store_;
  std::map<std::string, Constant> made_;
};

}  // namespace tercet::gpu
