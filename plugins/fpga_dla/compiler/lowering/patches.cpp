#include "plugins/fpga_dla/compiler/lowering/patches.hpp"

#include <algorithm>

#include "plugins/fpga_dla/compiler/filter.hpp"
#include "plugins/fpga_dla/compiler/scheduling/tiling.hpp"
#include "plugins/fpga_dla/timing/cycle_model.hpp"
#include "tercet/plugin/axes.hpp"

namespace tercet::fpga {
namespace {

/// Larger patches would multiply the input's size by more than they save.
constexpr std::int64_t longest_patch = 16;

/// One axis of a convolution whose input has `size` neighbouring taps at each output position.
struct PatchedAxis {
  std::int64_t size;
  Axis axis;

  std::int64_t positions() const { return axis.span(axis.count); }
};

std::vector<PatchedAxis> patchings(const Axis& plain) {
  std::vector<PatchedAxis> found;
  for (std::int64_t size = 1; size <= std::min(plain.taps, longest_patch); ++size) {
    const std::int64_t taps = ceil_div(plain.taps, size);
    const std::int64_t distance = taps > 1 ? size * plain.dilation : plain.stride;
    if (distance % plain.stride != 0) continue;
    found.push_back(
        {size, {.count = plain.count, .taps = taps, .dilation = distance / plain.stride, .tap_step = size}});
  }
  return found;
}

bool is_inside(const Layout& layout, const Lane& lane, bool along_rows, std::int64_t position) {
  const std::int64_t place = along_rows ? position * layout.row_step + lane.y : position * layout.column_step + lane.x;
  return lane.channel >= 0 && place >= 0 && place < (along_rows ? layout.extent.height : layout.extent.width);
}

/// Runs of positions at which the same lanes lie inside the input.
std::vector<Axis> even_runs(const Layout& layout, bool along_rows) {
  std::vector<Axis> runs;
  for (std::int64_t position = 0; position < (along_rows ? layout.rows : layout.columns); ++position) {
    const auto changes = [&](const Lane& lane) {
      return is_inside(layout, lane, along_rows, position) != is_inside(layout, lane, along_rows, position - 1);
    };
    if (position == 0 || std::ranges::any_of(layout.lanes, changes)) {
      runs.push_back({.count = 0, .start = position, .output_start = position});
    }
    ++runs.back().count;
  }
  return runs;
}

/// What each lane of a patch holds, counted in taps.
std::vector<Lane> patch_lanes(const PatchedAxis& rows, const PatchedAxis& columns, std::int64_t channels,
                              std::int64_t c_vec) {
  std::vector<Lane> lanes(round_up(rows.size * columns.size * channels, c_vec));
  for (std::int64_t place = 0; place < rows.size * columns.size * channels; ++place) {
    lanes[place] = {place % channels, place / channels / columns.size, place / channels % columns.size};
  }
  return lanes;
}

Layout patch_layout(const Sweep& plain, const Extent& input, const Sweep& patched) {
  Layout layout{input,
                0,
                patched.input.height,
                patched.input.width,
                plain.rows.stride,
                plain.columns.stride,
                patched.input_lanes};
  for (Lane& lane : layout.lanes) {
    lane.y = plain.rows.start + lane.y * plain.rows.dilation;
    lane.x = plain.columns.start + lane.x * plain.columns.dilation;
  }
  return layout;
}

/// A cycle for each word, and for each region three loads and a compute that are too short to hide their fetch.
std::int64_t shift_cycles(const Architecture& architecture, const Layout& layout) {
  const std::int64_t regions = std::ssize(even_runs(layout, true)) * std::ssize(even_runs(layout, false));
  return std::ssize(layout.lanes) / architecture.c_vec * layout.rows * layout.columns +
         regions * 4 * cost_of(architecture, Instruction{}).cycles;
}

}  // namespace

FeatureMap shifted(SweepBuilder& builder, const FeatureMap& x, const Layout& layout, const Shift& shift) {
  FeatureMap y = builder.create(x.extent(), x.lanes);
  for (const Axis& rows : even_runs(layout, true)) {
    for (const Axis& columns : even_runs(layout, false)) {
      Sweep sweep = builder.copy_sweep(x, y);
      sweep.pass = shift.pass;
      sweep.mode = Mode::depthwise;
      sweep.rows = rows;
      sweep.columns = columns;
      for (std::size_t place = 0; place < layout.lanes.size(); ++place) {
        const Lane& lane = layout.lanes[place];
        if (is_inside(layout, lane, true, rows.start) && is_inside(layout, lane, false, columns.start)) {
          sweep.output_lanes[place].bias = shift.by_channel[lane.channel];
        }
      }
      builder.add(std::move(sweep), y);
    }
  }
  return y;
}

bool try_read_patches(SweepBuilder& builder, std::size_t port, const Extent& input, const std::optional<Shift>& shift,
                      Sweep& sweep) {
  const Architecture& architecture = builder.architecture;
  std::optional<Sweep> best;
  std::int64_t fewest = 0;
  Sweep trial{.mode = Mode::direct,
              .may_use_winograd = sweep.may_use_winograd,
              .blocks = sweep.blocks,
              .block_step = 0,
              .kernel = sweep.kernel};
  for (const PatchedAxis& rows : patchings(sweep.rows)) {
    for (const PatchedAxis& columns : patchings(sweep.columns)) {
      trial.rows = rows.axis;
      trial.columns = columns.axis;
      trial.input_lanes = patch_lanes(rows, columns, input.channels, architecture.c_vec);
      trial.depth = std::ssize(trial.input_lanes) / architecture.c_vec;
      trial.input = {0, 0, rows.positions(), columns.positions()};
      trial.twice = false;
      if (!fits(architecture, trial)) continue;
      trial.twice = architecture.is_binary() && has_zero_weights(trial);
      const Storage storage{.blocks = trial.depth, .positions = rows.positions() * columns.positions()};
      const std::int64_t cycles =
          choose_tiling(architecture, {&storage, 1}, trial, {.scratch_words = architecture.buffer_words / 2}).cycles +
          (shift ? shift_cycles(architecture, patch_layout(sweep, input, trial)) : 0);
      if (best && cycles >= fewest) continue;
      best = trial;
      fewest = cycles;
    }
  }
  if (!best) return false;

  const Layout layout = patch_layout(sweep, input, *best);
  const FeatureMap x = builder.from_input(port, layout);
  sweep.input = shift ? shifted(builder, x, layout, *shift).view : x.view;
  sweep.input_lanes = best->input_lanes;
  sweep.rows = best->rows;
  sweep.columns = best->columns;
  return true;
}

}  // namespace tercet::fpga
