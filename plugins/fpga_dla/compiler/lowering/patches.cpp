#include "plugins/fpga_dla/compiler/lowering/patches.hpp"

#include <algorithm>
#include <array>

#include "plugins/fpga_dla/compiler/scheduling/tiling.hpp"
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
  std::optional<std::array<PatchedAxis, 2>> best;
  std::int64_t fewest = 0;
  Sweep trial{
      .mode = Mode::direct, .may_use_winograd = sweep.may_use_winograd, .blocks = sweep.blocks, .block_step = 0};
  for (const PatchedAxis& rows : patchings(sweep.rows)) {
    for (const PatchedAxis& columns : patchings(sweep.columns)) {
      trial.rows = rows.axis;
      trial.columns = columns.axis;
      trial.depth = ceil_div(rows.size * columns.size * input.channels, architecture.c_vec);
      trial.input = {0, 0, rows.positions(), columns.positions()};
      if (!fits(architecture, trial)) continue;
      const Storage storage{.blocks = trial.depth, .positions = rows.positions() * columns.positions()};
      const std::int64_t shifting = shift ? storage.blocks * storage.positions : 0;
      const std::int64_t cycles =
          shifting +
          choose_tiling(architecture, {&storage, 1}, trial, {.scratch_words = architecture.buffer_words / 2}).cycles;
      if (best && cycles >= fewest) continue;
      best = {rows, columns};
      fewest = cycles;
    }
  }
  if (!best) return false;

  const auto& [rows, columns] = *best;
  Layout layout{input, 0, rows.positions(), columns.positions(), sweep.rows.stride, sweep.columns.stride};
  sweep.input_lanes.clear();
  for (std::int64_t y = 0; y < rows.size; ++y) {
    for (std::int64_t x = 0; x < columns.size; ++x) {
      for (std::int64_t channel = 0; channel < input.channels; ++channel) {
        sweep.input_lanes.push_back({channel, y, x});
        layout.lanes.push_back(
            {channel, sweep.rows.start + y * sweep.rows.dilation, sweep.columns.start + x * sweep.columns.dilation});
      }
    }
  }
  layout.lanes.resize(round_up(std::ssize(layout.lanes), architecture.c_vec));
  sweep.input_lanes.resize(layout.lanes.size());
  const FeatureMap x = builder.from_input(port, layout);
  sweep.input = shift ? shifted(builder, x, layout, *shift).view : x.view;
  sweep.rows = rows.axis;
  sweep.columns = columns.axis;
  return true;
}

}  // namespace tercet::fpga
