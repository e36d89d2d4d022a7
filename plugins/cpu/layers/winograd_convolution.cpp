#include <algorithm>
#include <cmath>
#include <utility>

#include "plugins/cpu/layers/phases.hpp"
#include "plugins/cpu/layers/product.hpp"
#include "plugins/cpu/layers/sliding_window.hpp"
#include "plugins/cpu/layers/winograd_fallback.hpp"
#include "plugins/cpu/layers/winograd_filters.hpp"
#include "plugins/cpu/simd/scaling.hpp"
#include "plugins/cpu/simd/winograd_raw.hpp"

namespace tercet::cpu {
namespace {

constexpr Index max_block_tiles = 64;
/// Transformed filters up to this many floats stay in the second level cache, and blocks can be small.
constexpr Index resident_filters = 160 * 1024;
constexpr Index small_block_tiles = 12;
/// Between planes, so that those of one tile do not all fall into the same sets of the cache.
constexpr Index plane_gap = 16;

/// A tile along one axis. With a dilation, it has every so many of the places, of the input as of the output.
struct TileSide {
  Index first_output;
  Index outputs;
  /// The input's places that are in step with the tile's: the first, their number, and which the tile starts at.
  /// Those past the tile's last window are left out, since in a pipeline they may not be there yet.
  Index first_input;
  Index inputs;
  Index start;
};

/// The tile that starts at this place of the output, and stops before `end`.
TileSide side_at(const WinogradForm& form, const Window& window, std::size_t axis, Index place, Index end) {
  const Index dilation = form.dilation;
  const Index corner = place - window.pads_begin[axis];
  const Index phase = (corner % dilation + dilation) % dilation;
  const Index start = (corner - phase) / dilation;
  const Index outputs = std::min(ceil_div(end - place, dilation), form.tile.outputs());
  const Index inputs = ceil_div(std::max<Index>(window.input[axis] - phase, 0), dilation);
  return {place, outputs, phase, std::clamp<Index>(start + outputs + form.tile.filter - 1, 0, inputs), start};
}

std::vector<TileSide> tile_sides(const WinogradForm& form, const Window& window, std::size_t axis) {
  const Index size = window.output[axis];
  std::vector<TileSide> sides;
  for (Index stretch = 0; stretch < size; stretch += form.dilation * form.tile.outputs()) {
    for (Index place = stretch; place < std::min(stretch + form.dilation, size); ++place)
      sides.push_back(side_at(form, window, axis, place, size));
  }
  return sides;
}

/// Each task takes a block of tiles through all three stages for some of the panels, so that they stay in cache.
class WinogradStep {
 public:
  WinogradStep(Planner& planner, const WinogradForm& form, const PackedWeights& filters,
               const WinogradFallback& fallback, const View& x, const Window& window)
      : form_(form),
        fallback_(fallback),
        layout_(filters.layout),
        words_(filters.words.data<float>().data()),
        x_(x),
        out_(planner, Layout::matrix(channels_last(x.rank()))),
        window_(window),
        down_(tile_sides(form, window, window.kernel.size() - 2)),
        across_(tile_sides(form, window, window.kernel.size() - 1)),
        tiles_(x.shape[0] * (is_volume() ? window.output[0] : 1) * std::ssize(down_) * std::ssize(across_)),
        panels_(form.groups * layout_.panels().count()) {
    const bool resident = !form.raw_filters && form.groups * layout_.size() <= resident_filters;
    // Thin tiles are small, and more of them share the cost of starting a product.
    const Index few_tiles = form.inputs <= 32 ? 2 * small_block_tiles : small_block_tiles;
    block_tiles_ = std::min(resident ? few_tiles : max_block_tiles, tiles_);
    blocks_ = ceil_div(tiles_, block_tiles_);
    fits_pipelines_ = resident && form.dilation == 1 && !is_volume();
    // With few tiles, threads share out the filters instead, and each transforms all of the input that those read.
    if (!resident && blocks_ < planner.threads()) shares_ = std::min(panels_, ceil_div(planner.threads(), blocks_));
    blocks_ = std::min(tiles_, round_up(blocks_, ceil_div(planner.threads(), shares_)));
    if (!fits_pipelines_) block_tiles_ = ceil_div(tiles_, blocks_);
    lay_out_scratch(planner, block_tiles_);
    upcoming_ =
        planner.announce({layout_.part(words_, 0, 0), shares_ > 1 ? form.groups * layout_.size() / shares_ : 0});
  }

  std::size_t table_bytes() const { return (down_.size() + across_.size()) * sizeof(TileSide); }

  void operator()(const Frame& frame) const {
    frame.workers.for_each(blocks_ * shares_, [&](Index task, int worker) {
      const Span numbers = Span{0, tiles_}.part(task / shares_, blocks_);
      std::array<Tile, max_block_tiles> tiles;
      for (Index number = numbers.begin; number < numbers.end; ++number) {
        const Index line = number / std::ssize(across_);
        tiles[number - numbers.begin] = {line / std::ssize(down_), down_[line % down_.size()],
                                         &across_[number % across_.size()]};
      }
      convolve(frame, std::span(tiles).first(numbers.size()), Span{0, panels_}.part(task % shares_, shares_), worker);
    });
  }

  /// None unless the filters stay in cache from band to band.
  static std::optional<RowKernel> as_rows(const std::shared_ptr<const WinogradStep>& step) {
    if (!step->fits_pipelines_) return std::nullopt;
    const WinogradForm& form = step->form_;
    RowKernel kernel = describe_lines(step->x_, step->window_, step->out_, 0);
    kernel.run = [step](const Frame& frame, Span rows, int worker) { step->convolve_lines(frame, rows, worker); };
    kernel.granule = form.tile.outputs();
    kernel.cycles += static_cast<double>(form.groups * form.tile.planes()) *
                         compute_cycles(step->layout_.arithmetic(), {step->tiles_, form.inputs, form.outputs}) +
                     static_cast<double>(form.groups * step->tiles_) * form.transform_cycles();
    kernel.weight_bytes = form.groups * step->layout_.size() * Index{sizeof(float)};
    return kernel;
  }

 private:
  struct Tile {
    /// Counts the slices of a volume's output.
    Index image;
    TileSide down;
    const TileSide* across;
  };

  bool is_volume() const { return x_.rank() == 5; }

  void convolve(const Frame& frame, std::span<const Tile> tiles, Span panels, int worker) const {
    float* const inputs = frame.scratch(worker);
    float* const outputs = inputs + scratch_.input_size;
    // The kernel for raw filters multiplies all its tiles, and what is left in scratch may be slow to multiply.
    if (form_.raw_filters && std::ssize(tiles) < raw_filter_tiles) std::fill(inputs, outputs, 0.F);
    for (Index item = panels.begin; item < panels.end; ++item) {
      const Index group = item / layout_.panels().count();
      const Index panel = item % layout_.panels().count();
      if (item == panels.begin || panel == 0) transform_inputs(frame, group, tiles, inputs, outputs);
      multiply_planes(group, panel, std::ssize(tiles), inputs, outputs,
                      item + 1 == panels.end ? upcoming_->for_worker(worker) : Lookahead());
      transform_outputs(frame, group, panel, tiles, outputs);
    }
  }

  /// Tiles start at the first of these lines of the output, wherever that is.
  void convolve_lines(const Frame& frame, Span lines, int worker) const {
    const Index height = window_.output[0];
    const Index estimate = ceil_div(lines.size(), form_.tile.outputs()) * std::ssize(across_);
    const Index block = ceil_div(estimate, ceil_div(estimate, block_tiles_));
    std::array<Tile, max_block_tiles> tiles;
    Index count = 0;
    for (Index line = lines.begin; line < lines.end;) {
      const Index image = line / height;
      const TileSide down = side_at(form_, window_, 0, line % height, std::min(lines.end - image * height, height));
      line += down.outputs;
      for (const TileSide& across : across_) {
        tiles[count++] = {image, down, &across};
        if (count < block && (line < lines.end || &across != &across_.back())) continue;
        convolve(frame, std::span(tiles).first(std::exchange(count, 0)), {0, panels_}, worker);
      }
    }
  }

  void lay_out_scratch(Planner& planner, Index block_tiles) {
    // Each slice is written in whole vectors, and the next goes over what is too much.
    const Index channels = round_up(form_.inputs - form_.slice_inputs + round_up(form_.slice_inputs, lanes_), lanes_);
    const Index planes = form_.tile.planes();
    if (form_.raw_filters) {
      const Index plane = raw_filter_tiles * lanes_;
      scratch_ = {lanes_, plane, planes * raw_filter_tiles, planes * raw_filter_tiles * channels, plane};
    } else {
      const auto with_gap = [](Index size) { return (ceil_div(size, plane_gap) | 1) * plane_gap; };
      const Index row = layout_.is_scaled() ? layout_.sum(0).row_stride() : channels;
      const Index plane = with_gap(block_tiles * row);
      scratch_ = {row, plane, 1, planes * plane, with_gap(block_tiles * layout_.panels().widest())};
    }
    for (Index tile = 0; tile < block_tiles; ++tile) tile_offsets_.push_back(tile * scratch_.tile_stride);
    for (Index plane = 0; layout_.is_scaled() && plane < planes; ++plane)
      staged_offsets_.push_back(plane * (channels + plane_gap));
    const Index staged = planes * (channels + plane_gap);
    planner.reserve_scratch((scratch_.input_size + std::max(planes * scratch_.output_plane, staged)) * sizeof(float));
  }

  /// Where the picture starts that a tile reads in one of the form's slices; none if that is padding.
  std::optional<Index> picture_of(Index image, Index slice) const {
    if (!is_volume()) return image * x_.strides[0];
    const Index depth =
        image % window_.output[0] * window_.strides[0] + slice * window_.dilations[0] - window_.pads_begin[0];
    if (depth < 0 || depth >= window_.input[0]) return std::nullopt;
    return image / window_.output[0] * x_.strides[0] + depth * x_.strides[2];
  }

  /// With no planes yet.
  InputTile input_of(const Frame& frame, Index group, const Tile& tile, Index slice) const {
    const auto& [image, down, across] = tile;
    const Index channel = group * form_.slice_inputs;
    // Whole vectors are read faster, and what follows a group's channels is not multiplied.
    const Index channels = std::min(round_up(form_.slice_inputs, lanes_), x_.shape[1] - channel);
    const std::optional<Index> picture = picture_of(image, slice);
    const Index row_stride = x_.strides.end()[-2];
    const Index offset = down.first_input * row_stride + across->first_input * x_.strides.back() + channel;
    return {frame.at(x_.address) + picture.value_or(0) + offset,
            row_stride * form_.dilation,
            x_.strides.back() * form_.dilation,
            picture ? down.inputs : 0,
            across->inputs,
            channels,
            down.start,
            across->start};
  }

  /// A tile that is to be scaled passes through `staging` first.
  void transform_inputs(const Frame& frame, Index group, std::span<const Tile> tiles, float* planes,
                        float* staging) const {
    const bool scaled = layout_.is_scaled();
    const Run terms{0, form_.inputs};
    for (const Tile& tile : tiles) {
      for (Index slice = 0; slice < form_.slices; ++slice) {
        InputTile input = input_of(frame, group, tile, slice);
        input.planes = (scaled ? staging : planes) + slice * form_.slice_inputs;
        input.plane_stride = scaled ? staged_offsets_[1] : scratch_.input_plane;
        input.vector_stride = scratch_.vector_stride;
        transform_input(form_.tile, input);
      }
      if (scaled) {
        scale_rows({layout_.sum(0), staging, staged_offsets_.data(), std::ssize(staged_offsets_), std::span(&terms, 1),
                    words_ + group * layout_.size(), planes, scratch_.input_plane});
      }
      planes += scratch_.tile_stride;
    }
  }

  /// `after` is what to fetch during the last plane, if not the weights that follow in memory.
  void multiply_planes(Index group, Index panel, Index tiles, const float* inputs, float* outputs,
                       Lookahead after) const {
    const Lookahead first = layout_.part(words_ + group * layout_.size(), panel, 0);
    const auto* plane = static_cast<const float*>(first.start);
    if (form_.raw_filters) return multiply_raw_filters({inputs, plane, form_.inputs, outputs});
    const Index width = layout_.panels().width(panel);
    const Index size = first.bytes / Index{sizeof(float)};
    PanelProduct job{.row_offsets = tile_offsets_.data(),
                     .depth_offsets = consecutive_offsets(),
                     .c_stride = width,
                     .rows = tiles,
                     .columns = width,
                     .depth = form_.inputs,
                     .arithmetic = layout_.arithmetic()};
    for (Index index = 0; index < layout_.blocks(); ++index, plane += size) {
      job.a = inputs + index * scratch_.input_plane;
      job.b = plane;
      job.c = outputs + index * scratch_.output_plane;
      job.next = index + 1 == layout_.blocks() && after.bytes > 0 ? after : Lookahead{plane + size, first.bytes};
      multiply_panel(job);
    }
  }

  /// Each of a tile's inputs reaches every channel of one of its products' corner planes.
  bool had_finite_inputs(const float* planes) const {
    const Index right = (form_.tile.side - 1) * scratch_.output_plane;
    const Index bottom = right * form_.tile.side;
    return std::isfinite(planes[0] + planes[right] + planes[bottom] + planes[bottom + right]);
  }

  void transform_outputs(const Frame& frame, Index group, Index panel, std::span<const Tile> tiles,
                         const float* planes) const {
    const Index channel = group * form_.outputs + layout_.panels().first_column(panel);
    const Index channels = layout_.panels().columns(panel);
    const Index dilation = form_.dilation;
    const Index width = window_.output.back();
    for (const Tile& tile : tiles) {
      const auto& [image, down, across] = tile;
      const Index pixel = (image * window_.output.end()[-2] + down.first_output) * width + across->first_output;
      Finish finish = out_.finish(frame, pixel, channel);
      finish.residual_stride *= dilation;
      const OutputTile output{planes,
                              scratch_.output_plane,
                              out_.at(frame, pixel, channel),
                              out_.stride() * dilation,
                              width,
                              down.outputs,
                              across->outputs,
                              channels,
                              finish};
      if (had_finite_inputs(planes)) {
        transform_output(form_.tile, output);
      } else {
        fallback_.convolve([&](Index slice) { return input_of(frame, group, tile, slice); }, group,
                           layout_.panels().first_column(panel), output);
      }
      for (Index line = 0; out_.has_links_left() && line < down.outputs; ++line) {
        out_.complete(frame, pixel + line * dilation * width, channel, across->outputs, channels, dilation);
      }
      planes += layout_.panels().width(panel);
    }
  }

  WinogradForm form_;
  const WinogradFallback& fallback_;
  PanelLayout layout_;
  const float* words_;
  View x_;
  Destination out_;
  Window window_;
  std::vector<TileSide> down_, across_;
  Index lanes_ = vector_unit().lanes;
  Index tiles_;
  /// Of all groups.
  Index panels_;
  Index blocks_ = 1;
  /// The most in any block.
  Index block_tiles_ = 1;
  bool fits_pipelines_ = false;
  /// Into how many tasks a block's panels are cut.
  Index shares_ = 1;
  /// A worker's scratch holds the transformed inputs, laid out as `InputTile` says, and then the products.
  struct {
    Index tile_stride, input_plane, vector_stride, input_size, output_plane;
  } scratch_{};
  std::vector<Index> tile_offsets_;
  std::vector<Index> staged_offsets_;
  std::shared_ptr<const FirstWeights> upcoming_;
};

std::string_view name_of(const WinogradForm& form) {
  constexpr std::array names{"winograd_2x2", "winograd_3x3", "winograd_4x4"};
  return form.raw_filters ? "winograd_4x4_raw" : names[form.tile.outputs() - 2];
}

}  // namespace

std::optional<Kernel> winograd_convolution(const Node& node, const ConvolutionFacts& facts, double cycles_to_beat,
                                           const Compilation& compilation) {
  const std::optional<WinogradForm> choice = choose_winograd(node, facts, compilation.precision, cycles_to_beat);
  if (!choice || !has_finite_weights(facts, compilation)) return std::nullopt;
  const PackedWeights filters = pack_winograd_filters(*choice, facts, compilation);
  const auto fallback = std::make_shared<const WinogradFallback>(*choice, facts.kernel.back(), filters);
  return Kernel{
      [form = *choice, filters, fallback](Planner& planner) {
        Window window = resolve_window(*planner.layer().op, planner.operands());
        const View x =
            form.stride > 1 ? split_into_phases(planner, planner.input(0), window) : channels_last_input(planner);
        const auto step = std::make_shared<const WinogradStep>(planner, form, filters, *fallback, x, window);
        planner.add_step(
            name_of(form), [step](const Frame& frame) { (*step)(frame); }, planner.macs(), step->table_bytes());
        if (std::optional<RowKernel> rows = WinogradStep::as_rows(step)) planner.offer_rows(std::move(*rows));
        planner.note_arithmetic(filters.layout.arithmetic());
      },
      true, 1};
}

}  // namespace tercet::cpu
