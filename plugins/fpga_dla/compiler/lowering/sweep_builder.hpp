#pragma once

#include <map>

#include "plugins/fpga_dla/compiler/sweep.hpp"

namespace tercet::fpga {

/// A tensor on the overlay.
struct FeatureMap {
  View view;
  std::int64_t images = 1;
  std::int64_t channels = 1;
  /// The channel in each lane of each block, or -1 for a hole, which holds zero.
  Ints lanes;
  /// How many sweeps there were when it was complete.
  std::size_t ready = 0;
  /// The sweeps that write it, as long as nothing else will read it: they may then be given more to do.
  std::vector<std::size_t> writers;

  Extent extent() const { return {images, channels, view.height, view.width}; }
};

/// Appends storages and sweeps to a lowered graph.
class SweepBuilder {
 public:
  SweepBuilder(const Architecture& target, LoweredGraph& lowered) : architecture(target), graph(lowered) {}

  /// The channels in order, and holes to fill the last block.
  Ints dense_lanes(std::int64_t channels) const;
  std::int64_t blocks_of(const FeatureMap& x) const { return std::ssize(x.lanes) / architecture.c_vec; }

  /// A new storage, yet to be written.
  FeatureMap create(const Extent& extent, Ints lanes, Storage::Kind kind = Storage::Kind::computed);
  /// One that the host writes from a graph input. Its lanes are the layout's channels.
  FeatureMap from_input(std::size_t port, Layout layout);
  /// `extent` is that of `values`. If it has one channel, that fills every lane but the holes.
  FeatureMap from_constant(const Tensor& values, const Extent& extent, const Ints& lanes);
  /// The one object for these table entries.
  std::shared_ptr<const Lanes> shared_table(const Lanes& entries);

  /// Copies x to all of y, which has the same lanes. Axes of size 1 broadcast.
  Sweep copy_sweep(const FeatureMap& x, const FeatureMap& y) const;
  /// Appends a writer of y, in several pieces if its sums are too long for one.
  void add(Sweep sweep, FeatureMap& y);
  /// Appends the sweeps of a convolution. `sweep` is a copy to y, given its axes, kernel, input lanes and filters.
  void add_convolution(Sweep sweep, FeatureMap& y);

  /// x in a new storage of this extent.
  FeatureMap copy(const FeatureMap& x, const Extent& extent);
  /// Gives each lane of y the channel of x that `channels` names, at these positions of y.
  void select(const FeatureMap& x, const Ints& channels, const Axis& rows, const Axis& columns, FeatureMap& y);
  /// x with these lanes. If it has one channel, that fills them all.
  FeatureMap with_lanes(const FeatureMap& x, const Ints& lanes);
  /// x with its channels in the same order, and no holes between them. Lanes that it calls holes become zero.
  FeatureMap compacted(const FeatureMap& x);

  /// Makes all of `part` a part of `whole` from this block on, with no copy. False if it has a place already.
  bool embed(const FeatureMap& part, const FeatureMap& whole, std::int64_t first_block);
  /// The view in the outermost storage that it is embedded in.
  View resolve(View view) const;

  const Architecture& architecture;
  LoweredGraph& graph;
  /// That of the sweeps to come.
  std::size_t pass = 0;

 private:
  std::map<std::size_t, View> embedded_;
  std::map<Lanes, std::shared_ptr<const Lanes>> tables_;
};

}  // namespace tercet::fpga
