#include "plugins/fpga_dla/compiler/lowering/reshaping.hpp"

#include <algorithm>
#include <numeric>

#include "plugins/fpga_dla/compiler/lowering/arrangement.hpp"
#include "tercet/plugin/axes.hpp"

namespace tercet::fpga {
namespace {

/// Cuts the outputs of an axis into evenly spaced runs that copy evenly spaced inputs. A run of fill starts at -1.
std::vector<Axis> runs_with_period(const Ints& sources, std::int64_t period) {
  std::vector<Axis> runs;
  for (std::int64_t phase = 0; phase < period; ++phase) {
    for (std::int64_t first = phase, next = 0; first < std::ssize(sources); first = next) {
      Axis run{.start = sources[first], .stride = 0, .output_start = first, .output_step = period};
      for (next = first + period; next < std::ssize(sources); next += period, ++run.count) {
        if (run.count == 1) run.stride = sources[next] - run.start;
        if ((sources[next] < 0) != (run.start < 0) || sources[next] != run.start + run.count * run.stride) break;
      }
      if (run.count == 1) run.stride = 0;
      if (run.stride < 0) {
        run.start += (run.count - 1) * run.stride;
        run.stride = -run.stride;
        run.output_start += (run.count - 1) * period;
        run.output_step = -period;
      }
      runs.push_back(run);
    }
  }
  return runs;
}

std::vector<Axis> runs_of(const Ints& sources, std::int64_t input_size) {
  std::vector<Axis> plain = runs_with_period(sources, 1);
  std::vector<Axis> periodic =
      runs_with_period(sources, std::ssize(sources) / std::gcd(std::ssize(sources), input_size));
  return periodic.size() < plain.size() ? periodic : plain;
}

}  // namespace

FeatureMap with_few_holes(SweepBuilder& builder, const FeatureMap& x) {
  return builder.blocks_of(x) > 1 && 2 * x.channels <= std::ssize(x.lanes) ? builder.compacted(x) : x;
}

FeatureMap joined(SweepBuilder& builder, const std::vector<FeatureMap>& parts, const Extent& extent) {
  Ints lanes;
  for (std::int64_t first = 0; const FeatureMap& part : parts) {
    for (const std::int64_t channel : part.lanes) lanes.push_back(channel < 0 ? -1 : first + channel);
    first += part.channels;
  }
  FeatureMap y = builder.create(extent, std::move(lanes));
  for (std::int64_t block = 0; const FeatureMap& part : parts) {
    if (!builder.embed(part, y, block)) {
      Sweep sweep = builder.copy_sweep(part, part);
      sweep.output = y.view;
      sweep.output.first_block = block;
      builder.add(std::move(sweep), y);
    }
    block += builder.blocks_of(part);
  }
  y.writers.clear();
  for (const FeatureMap& part : parts) y.ready = std::max(y.ready, part.ready);
  return y;
}

FeatureMap reshaped(SweepBuilder& builder, const FeatureMap& x, const Extent& extent) {
  if (x.extent() == extent) return x;
  if (x.channels == extent.channels) {
    FeatureMap y = x;
    y.view.height = extent.height;
    y.view.width = extent.width;
    y.writers.clear();
    return y;
  }
  const std::int64_t positions = extent.height * extent.width;
  if (positions == 1 || builder.architecture.has_permute) {
    return with_few_holes(builder, gathered(builder, {Arrangement::of(x)}, extent));
  }
  const FeatureMap flat = reshaped(builder, x, {extent.images, extent.channels * positions});
  FeatureMap y = builder.create(extent, builder.dense_lanes(extent.channels));
  for (std::int64_t position = 0; position < positions; ++position) {
    Ints channels = y.lanes;
    for (std::int64_t& channel : channels) channel = channel < 0 ? -1 : channel * positions + position;
    builder.select(flat, channels, {.output_start = position / extent.width}, {.output_start = position % extent.width},
                   y);
  }
  return y;
}

FeatureMap resampled(SweepBuilder& builder, const FeatureMap& x, const Ints& rows, const Ints& columns, double fill) {
  constexpr std::size_t most_sweeps = 16;
  const Ints all_rows = axis_range(0, x.view.height);
  if (rows == all_rows && columns == axis_range(0, x.view.width)) return x;
  const std::vector<Axis> row_runs = runs_of(rows, x.view.height);
  const std::vector<Axis> column_runs = runs_of(columns, x.view.width);
  if (row_runs.size() > 1 && column_runs.size() > 1 && row_runs.size() * column_runs.size() > most_sweeps) {
    return resampled(builder, resampled(builder, x, all_rows, columns, fill), rows, axis_range(0, std::ssize(columns)),
                     fill);
  }
  FeatureMap y = builder.create({x.images, x.channels, std::ssize(rows), std::ssize(columns)}, x.lanes);
  for (const Axis& row_run : row_runs) {
    for (const Axis& column_run : column_runs) {
      Sweep sweep = builder.copy_sweep(x, y);
      sweep.rows = row_run;
      sweep.columns = column_run;
      if (row_run.start < 0 || column_run.start < 0) {
        sweep.mode = Mode::depthwise;
        for (OutputLane& lane : sweep.output_lanes) lane.bias = lane.filter < 0 ? 0 : fill;
      }
      builder.add(std::move(sweep), y);
    }
  }
  return y;
}

}  // namespace tercet::fpga
