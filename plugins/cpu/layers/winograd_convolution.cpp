#include <algorithm>

#include "plugins/cpu/layers/convolution.hpp"
#include "plugins/cpu/layers/product.hpp"
#include "plugins/cpu/layers/sliding_window.hpp"
#include "plugins/cpu/layers/winograd_cost.hpp"
#include "plugins/cpu/simd/gemm.hpp"
#include "plugins/cpu/simd/winograd_raw.hpp"
#include "tercet/plugin/window.hpp"

namespace tercet::cpu {
namespace {

constexpr Index max_block_tiles = 64;
/// Transformed filters up to this many floats stay in the second level cache, and blocks can be small.
constexpr Index resident_filters = 160 * 1024;
constexpr Index small_block_tiles = 12;
/// Between planes, so that those of one tile do not all fall into the same sets of the cache.
constexpr Index plane_gap = 16;

/// Transformed filters, as [panel][plane][input channel][the panel's width]; or raw ones, in panels of one vector.
struct Filters {
  WinogradTile tile;
  Panels panels;
  Index channels;
  bool raw = false;
  Tensor packed{};

  Index plane_size(Index panel) const { return channels * panels.width(panel); }
  float* plane(Index panel, Index index) const {
    return packed.data<float>().data() + panels.first_column(panel) * channels * tile.planes() +
           index * plane_size(panel);
  }
};

void fill_planes(const Filters& filters, const ConvolutionFacts& facts, Workers& workers) {
  const WinogradTile tile = filters.tile;
  const Index taps = tile.filter * tile.filter;
  constexpr Index chunk = 8;
  workers.for_each(filters.panels.count(), [&](Index panel, int) {
    const Index width = filters.panels.width(panel);
    std::vector<float> packed(taps * chunk * width);
    for (Index first = 0; first < facts.inputs; first += chunk) {
      const Index count = std::min(chunk, facts.inputs - first);
      pack_panel({count, taps, facts.inputs * taps, taps}, facts.weights.data<float>().data() + first * taps,
                 filters.panels, panel, packed.data());
      transform_filters(tile, packed.data(), count * width, filters.plane(panel, 0) + first * width,
                        filters.plane_size(panel));
    }
  });
}

Filters transform_weights(WinogradTile tile, const ConvolutionFacts& facts, const Compilation& compilation) {
  Filters filters{tile, Panels(facts.outputs, compilation.threads), facts.inputs};
  const Shape shape{tile.planes(), facts.inputs, filters.panels.total_width()};
  filters.packed = compilation.packer.pack("winograd", {facts.weights}, f32, shape, [&](const Tensor& packed) {
    filters.packed = packed;
    fill_planes(filters, facts, compilation.workers);
  });
  return filters;
}

Filters pack_raw_weights(const ConvolutionFacts& facts, const Compilation& compilation) {
  const Index depth = facts.inputs * element_count(facts.kernel);
  const Packing packing{{depth, 1, depth}, Panels(facts.outputs, 1, 1)};
  return {raw_filter_tile, packing.panels, facts.inputs, true, packing.pack(facts.weights, compilation)};
}

/// Each task takes a block of tiles through all three stages for a group of panels, so that they stay in cache.
class WinogradStep {
 public:
  WinogradStep(Planner& planner, const Filters& filters, View x, const Window& window)
      : filters_(&filters),
        x_(std::move(x)),
        out_(planner, Layout::matrix(channels_last(4))),
        top_(-window.pads_begin[0]),
        left_(-window.pads_begin[1]),
        height_(window.output[0]),
        width_(window.output[1]),
        tiles_down_(ceil_div(height_, filters.tile.outputs())),
        tiles_across_(ceil_div(width_, filters.tile.outputs())),
        tiles_(x_.shape[0] * tiles_down_ * tiles_across_) {
    const bool resident = !filters.raw && static_cast<Index>(filters.packed.size()) <= resident_filters;
    blocks_ = ceil_div(tiles_, resident ? small_block_tiles : max_block_tiles);
    // With few tiles, threads share out the filters instead, and each transforms all of the input.
    if (!resident && blocks_ < planner.threads())
      groups_ = std::min(filters.panels.count(), ceil_div(planner.threads(), blocks_));
    blocks_ = std::min(tiles_, round_up(blocks_, ceil_div(planner.threads(), groups_)));

    const Index block_tiles = ceil_div(tiles_, blocks_);
    const Index lanes = vector_unit().lanes;
    const Index padded_channels = round_up(filters.channels, lanes);
    const Index planes = filters.tile.planes();
    if (filters.raw) {
      const Index plane = raw_filter_tiles * lanes;
      scratch_ = {lanes, plane, planes * raw_filter_tiles, planes * raw_filter_tiles * padded_channels, plane};
    } else {
      const Index plane = block_tiles * padded_channels + plane_gap;
      scratch_ = {padded_channels, plane, 1, planes * plane, block_tiles * filters.panels.widest() + plane_gap};
    }
    for (Index tile = 0; tile < block_tiles; ++tile) tile_offsets_.push_back(tile * scratch_.tile_stride);
    planner.reserve_scratch((scratch_.input_size + planes * scratch_.output_plane) * sizeof(float));
  }

  void operator()(const Frame& frame) const {
    frame.workers.for_each(blocks_ * groups_, [&](Index task, int worker) {
      const Index block = task / groups_;
      const Index group = task % groups_;
      const Index first = tiles_ * block / blocks_;
      const Index count = tiles_ * (block + 1) / blocks_ - first;
      float* const inputs = frame.scratch(worker);
      float* const outputs = inputs + scratch_.input_size;
      // The kernel for raw filters multiplies all its tiles, and what is left in scratch may be slow to multiply.
      if (filters_->raw && count < raw_filter_tiles) std::fill(inputs, outputs, 0.F);
      const Index panels = filters_->panels.count();
      transform_inputs(frame, first, count, inputs);
      for (Index panel = panels * group / groups_; panel < panels * (group + 1) / groups_; ++panel) {
        multiply_planes(panel, count, inputs, outputs);
        transform_outputs(frame, panel, first, count, outputs);
      }
    });
  }

 private:
  struct Corner {
    Index image, row, column;
  };

  Corner corner_of(Index tile) const {
    const Index step = filters_->tile.outputs();
    const Index tile_row = tile / tiles_across_;
    return {tile_row / tiles_down_, tile_row % tiles_down_ * step, tile % tiles_across_ * step};
  }

  void transform_inputs(const Frame& frame, Index first, Index count, float* planes) const {
    for (Index tile = 0; tile < count; ++tile) {
      const auto [image, row, column] = corner_of(first + tile);
      transform_input(filters_->tile,
                      {frame.at(x_.address) + image * x_.strides[0], x_.strides[2], x_.strides[3], x_.shape[2],
                       x_.shape[3], x_.shape[1], top_ + row, left_ + column, planes + tile * scratch_.tile_stride,
                       scratch_.input_plane, scratch_.vector_stride});
    }
  }

  void multiply_planes(Index panel, Index count, const float* inputs, float* outputs) const {
    const Index width = filters_->panels.width(panel);
    const Index size = filters_->plane_size(panel);
    if (filters_->raw) {
      const Index taps = raw_filter_tile.filter * raw_filter_tile.filter;
      return multiply_raw_filters(
          {inputs, filters_->packed.data<float>().data() + panel * taps * size, filters_->channels, outputs});
    }
    const float* plane = filters_->plane(panel, 0);
    for (Index index = 0; index < filters_->tile.planes(); ++index, plane += size) {
      multiply_panel({.a = inputs + index * scratch_.input_plane,
                      .row_offsets = tile_offsets_.data(),
                      .depth_offsets = consecutive_offsets(),
                      .b = plane,
                      .c = outputs + index * scratch_.output_plane,
                      .c_stride = width,
                      .rows = count,
                      .columns = width,
                      .depth = filters_->channels,
                      .next = {plane + size, size * Index{sizeof(float)}}});
    }
  }

  void transform_outputs(const Frame& frame, Index panel, Index first, Index count, const float* planes) const {
    const Index channel = filters_->panels.first_column(panel);
    const Index channels = filters_->panels.columns(panel);
    const Index tile_width = filters_->panels.width(panel);
    for (Index tile = 0; tile < count; ++tile) {
      const auto [image, row, column] = corner_of(first + tile);
      const Index pixel = (image * height_ + row) * width_ + column;
      const Index rows = std::min(filters_->tile.outputs(), height_ - row);
      const Index columns = std::min(filters_->tile.outputs(), width_ - column);
      transform_output(filters_->tile,
                       {planes + tile * tile_width, scratch_.output_plane, out_.at(frame, pixel, channel),
                        out_.stride(), width_, rows, columns, channels, out_.finish(frame, pixel, channel)});
      for (Index line = 0; line < rows; ++line) out_.complete(frame, pixel + line * width_, channel, columns, channels);
    }
  }

  const Filters* filters_;
  View x_;
  Destination out_;
  Index top_, left_, height_, width_;
  Index tiles_down_, tiles_across_, tiles_;
  Index blocks_ = 1;
  Index groups_ = 1;
  /// A worker's scratch holds the transformed inputs, laid out as `InputTile` says, and then the products.
  struct {
    Index tile_stride, input_plane, vector_stride, input_size, output_plane;
  } scratch_{};
  std::vector<Index> tile_offsets_;
};

}  // namespace

std::optional<Kernel> winograd_convolution(const Node& node, const ConvolutionFacts& facts,
                                           const Compilation& compilation) {
  const bool square = facts.kernel == Ints{3, 3} || facts.kernel == Ints{5, 5};
  if (!square || facts.groups != 1 || facts.dilated || facts.strides != Ints{1, 1} || facts.inputs > max_block_depth) {
    return std::nullopt;
  }
  const std::optional<WinogradChoice> choice =
      choose_winograd(facts.kernel[0], facts.inputs, facts.outputs, node.output().shape());
  if (!choice) return std::nullopt;
  const std::string_view name = choice->raw_filters           ? "winograd_4x4_raw"
                                : choice->tile.outputs() == 2 ? "winograd_2x2"
                                                              : "winograd_4x4";
  return Kernel{
      [name, filters = choice->raw_filters ? pack_raw_weights(facts, compilation)
                                           : transform_weights(choice->tile, facts, compilation)](Planner& planner) {
        View x = channels_last_input(planner);
        const Window window = resolve_window(*planner.layer().op, planner.operands());
        planner.add_step(name, WinogradStep(planner, filters, std::move(x), window), planner.macs());
      },
      true, 1};
}

}  // namespace tercet::cpu
