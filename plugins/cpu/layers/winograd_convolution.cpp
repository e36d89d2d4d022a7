#include <algorithm>

#include "plugins/cpu/layers/convolution.hpp"
#include "plugins/cpu/layers/product.hpp"
#include "plugins/cpu/layers/sliding_window.hpp"
#include "plugins/cpu/layers/winograd_cost.hpp"
#include "plugins/cpu/simd/scaling.hpp"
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

/// Transformed filters, whose planes are the blocks of one matrix; or raw ones, in panels of one vector.
struct Filters {
  WinogradTile tile;
  Index channels;
  bool raw;
  PackedWeights packed;

  const PanelLayout& layout() const { return packed.layout; }
  const Panels& panels() const { return packed.layout.panels(); }
  const float* words() const { return packed.words.data<float>().data(); }
};

Filters transform_weights(WinogradChoice choice, const ConvolutionFacts& facts, const Compilation& compilation) {
  const WinogradTile tile = choice.tile;
  const Index taps = tile.filter * tile.filter;
  if (choice.raw_filters) {
    const Packing packing{{facts.inputs * taps, 1, facts.inputs * taps}, Panels(facts.outputs, 1, 1)};
    return {tile, facts.inputs, true, pack_weights(Arithmetic::plain, packing, facts.weights, compilation)};
  }
  const Panels panels(facts.outputs, compilation.threads);
  const auto source = [&](Index, Index panel, float* to) {
    constexpr Index chunk = 16;
    const Index width = panels.width(panel);
    std::vector<float> packed(taps * chunk * width);
    for (Index first = 0; first < facts.inputs; first += chunk) {
      const Index count = std::min(chunk, facts.inputs - first);
      pack_panel({count, taps, facts.inputs * taps, taps}, facts.weights.data<float>().data() + first * taps, panels,
                 panel, packed.data());
      transform_filters(tile, packed.data(), count * width, to + first * width, facts.inputs * width);
    }
  };
  const PanelLayout layout = PanelLayout::of_planes(choice.arithmetic, panels, tile.planes(), facts.inputs);
  return {tile, facts.inputs, false, pack_weights(layout, 1, source, facts.weights, compilation)};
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
    const bool resident = !filters.raw && filters.layout().size() <= resident_filters;
    blocks_ = ceil_div(tiles_, resident ? small_block_tiles : max_block_tiles);
    // With few tiles, threads share out the filters instead, and each transforms all of the input.
    if (!resident && blocks_ < planner.threads())
      groups_ = std::min(filters.panels().count(), ceil_div(planner.threads(), blocks_));
    blocks_ = std::min(tiles_, round_up(blocks_, ceil_div(planner.threads(), groups_)));

    const Index block_tiles = ceil_div(tiles_, blocks_);
    const Index lanes = vector_unit().lanes;
    const Index padded_channels = round_up(filters.channels, lanes);
    const Index planes = filters.tile.planes();
    if (filters.raw) {
      const Index plane = raw_filter_tiles * lanes;
      scratch_ = {lanes, plane, planes * raw_filter_tiles, planes * raw_filter_tiles * padded_channels, plane};
    } else {
      const Index row = filters.layout().is_scaled() ? filters.layout().sum(0).row_stride() : padded_channels;
      const Index plane = (ceil_div(block_tiles * row, plane_gap) | 1) * plane_gap;
      scratch_ = {row, plane, 1, planes * plane, block_tiles * filters.panels().widest() + plane_gap};
    }
    for (Index tile = 0; tile < block_tiles; ++tile) tile_offsets_.push_back(tile * scratch_.tile_stride);
    for (Index plane = 0; filters.layout().is_scaled() && plane < planes; ++plane)
      staged_offsets_.push_back(plane * (padded_channels + plane_gap));
    const Index staged = planes * (padded_channels + plane_gap);
    planner.reserve_scratch((scratch_.input_size + std::max(planes * scratch_.output_plane, staged)) * sizeof(float));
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
      const Index panels = filters_->panels().count();
      transform_inputs(frame, first, count, inputs, outputs);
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

  /// A tile that is to be scaled passes through `staging` first.
  void transform_inputs(const Frame& frame, Index first, Index count, float* planes, float* staging) const {
    const bool scaled = filters_->layout().is_scaled();
    const Run channels{0, filters_->channels};
    for (Index tile = 0; tile < count; ++tile) {
      const auto [image, row, column] = corner_of(first + tile);
      float* const to = planes + tile * scratch_.tile_stride;
      transform_input(filters_->tile,
                      {frame.at(x_.address) + image * x_.strides[0], x_.strides[2], x_.strides[3], x_.shape[2],
                       x_.shape[3], x_.shape[1], top_ + row, left_ + column, scaled ? staging : to,
                       scaled ? staged_offsets_[1] : scratch_.input_plane, scratch_.vector_stride});
      if (scaled) {
        scale_rows({filters_->layout().sum(0), staging, staged_offsets_.data(), std::ssize(staged_offsets_),
                    std::span(&channels, 1), filters_->words(), to, scratch_.input_plane});
      }
    }
  }

  void multiply_planes(Index panel, Index count, const float* inputs, float* outputs) const {
    const PanelLayout& layout = filters_->layout();
    const Lookahead first = layout.part(filters_->words(), panel, 0);
    const auto* plane = static_cast<const float*>(first.start);
    if (filters_->raw) return multiply_raw_filters({inputs, plane, filters_->channels, outputs});
    const Index width = layout.panels().width(panel);
    const Index size = first.bytes / Index{sizeof(float)};
    for (Index index = 0; index < layout.blocks(); ++index, plane += size) {
      multiply_panel({.a = inputs + index * scratch_.input_plane,
                      .row_offsets = tile_offsets_.data(),
                      .depth_offsets = consecutive_offsets(),
                      .b = plane,
                      .c = outputs + index * scratch_.output_plane,
                      .c_stride = width,
                      .rows = count,
                      .columns = width,
                      .depth = filters_->channels,
                      .next = {plane + size, first.bytes},
                      .arithmetic = layout.arithmetic()});
    }
  }

  void transform_outputs(const Frame& frame, Index panel, Index first, Index count, const float* planes) const {
    const Index channel = filters_->panels().first_column(panel);
    const Index channels = filters_->panels().columns(panel);
    const Index tile_width = filters_->panels().width(panel);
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
  std::vector<Index> staged_offsets_;
};

}  // namespace

std::optional<Kernel> winograd_convolution(const Node& node, const ConvolutionFacts& facts,
                                           const Compilation& compilation) {
  const bool square = facts.kernel == Ints{3, 3} || facts.kernel == Ints{5, 5};
  if (!square || facts.groups != 1 || facts.dilated || facts.strides != Ints{1, 1} || facts.inputs > max_block_depth) {
    return std::nullopt;
  }
  const std::optional<WinogradChoice> choice =
      choose_winograd(facts.kernel[0], facts.inputs, facts.outputs, node.output().shape(), compilation.precision);
  if (!choice) return std::nullopt;
  const std::string_view name = choice->raw_filters           ? "winograd_4x4_raw"
                                : choice->tile.outputs() == 2 ? "winograd_2x2"
                                                              : "winograd_4x4";
  return Kernel{[name, filters = transform_weights(*choice, facts, compilation)](Planner& planner) {
                  View x = channels_last_input(planner);
                  const Window window = resolve_window(*planner.layer().op, planner.operands());
                  planner.add_step(name, WinogradStep(planner, filters, std::move(x), window), planner.macs());
                  planner.note_arithmetic(filters.layout().arithmetic());
                },
                true, 1};
}

}  // namespace tercet::cpu
