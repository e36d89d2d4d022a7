#pragma once

#include "plugins/fpga_dla/compiler/lowering/arrangement.hpp"
#include "plugins/fpga_dla/compiler/lowering/patches.hpp"

namespace tercet::fpga {

/// The sweeps of a graph whose sizes are all known. Throws, naming the layer, if one is refused.
LoweredGraph lower(const Architecture& architecture, const Graph& graph);

/// [images, channels], [images, channels, width] or [images, channels, height, width]. With more axes, all
/// between the channels and the last are the rows.
Extent extent_of(const Shape& shape);
inline Extent extent_of(Value value) { return extent_of(to_shape(value.shape())); }

inline bool is_empty(Value value) { return element_count(value.shape()) == 0; }

/// Whether the node needs no axis of its input along the lanes, so that it can have any number of them.
bool takes_any_arrangement(const Node& node);

/// Where a value's elements are, in row-major order. Reshapes pass this on as it is, and data moves only when a
/// layer needs it in the new shape.
struct Held {
  std::optional<std::size_t> port;
  Tensor constant;
  std::optional<FeatureMap> features;
  /// Still to be added to the channels of `port`, which only a convolution reads.
  std::optional<Shift> shift;
  /// `port` has the channels as its last axis. Only a convolution, or the shift before one, sees this.
  bool is_channels_last = false;
  /// The elements of each, one after another.
  std::vector<Arrangement> pieces;

  static Held of(FeatureMap features) { return {.features = std::move(features)}; }
};

/// What decides whether the overlay takes a node, besides the node itself.
struct Scene {
  const Architecture& architecture;
  const Readers& readers;
  /// The graph is a part that the overlay was given, so what made its inputs can no longer be seen.
  bool is_placed = false;
};

/// What a rule works with.
class Lowering : public SweepBuilder {
 public:
  Lowering(const Architecture& target, const Graph& source, LoweredGraph& lowered);

  void add_node(const Node& node);
  void add_outputs();

  const Readers& readers() const { return readers_; }
  Scene scene() const { return {architecture, readers_, true}; }
  Held held(Value value) const;
  /// For a rule whose node has several outputs.
  void hold(Value value, Held elements) { held_[value.id()] = std::move(elements); }
  /// The value on the overlay, in its own extent.
  FeatureMap features(Value value);
  /// The value on the overlay, as it lies there.
  std::vector<Arrangement> pieces(Value value);

 private:
  void settle(Value value);
  void note_layers(const Node& node, bool has_sweeps);
  ProgramOutput output_of(Value value, std::size_t& storage);

  const Graph& source_;
  Readers readers_;
  // By value.
  std::vector<Held> held_;
  std::vector<std::optional<FeatureMap>> features_;
};

}  // namespace tercet::fpga
