#include "plugins/fpga_dla/compiler/lowering/fusion.hpp"

#include <algorithm>
#include <cmath>

#include "tercet/plugin/axes.hpp"

namespace tercet::fpga {
namespace {

bool all_writers(const SweepBuilder& builder, const FeatureMap& x, const std::function<bool(const Sweep&)>& holds) {
  return !x.writers.empty() &&
         std::ranges::all_of(x.writers, [&](std::size_t index) { return holds(builder.graph.sweeps[index]); });
}

void for_each_lane(SweepBuilder& builder, const FeatureMap& x,
                   const std::function<void(OutputLane&, std::int64_t channel)>& change) {
  for (const std::size_t index : x.writers) {
    Sweep& sweep = builder.graph.sweeps[index];
    const std::int64_t* channel = &x.lanes[sweep.output.first_block * builder.architecture.c_vec];
    for (OutputLane& lane : sweep.output_lanes) {
      if (*channel >= 0) change(lane, *channel);
      ++channel;
    }
  }
}

/// For after an activation that moves zero. A hole would share its word's exponent, and enter Norm's sums.
FeatureMap with_holes_cleared(SweepBuilder& builder, FeatureMap x) {
  if (x.channels == std::ssize(x.lanes)) return x;
  if (!builder.architecture.is_binary() || !builder.architecture.has_eltwise) {
    return scale_and_shift(builder, x, Reals(x.channels, 1), Reals(x.channels, 0));
  }
  // A binary array would share the exponent in the very sweep that clears them.
  const Tensor ones(f32, {x.channels});
  std::ranges::fill(ones.data<float>(), 1);
  return combine(builder, Eltwise::multiply, x, builder.from_constant(ones, {1, x.channels}, x.lanes), x.extent());
}

bool try_operand(SweepBuilder& builder, Eltwise operation, const FeatureMap& x, const FeatureMap& operand) {
  const auto takes_it = [&](Sweep sweep) {
    sweep.operand = operand.view;
    return last_stage(sweep.crossbar) < Stage::eltwise && sweep.rows.output_step == 1 &&
           sweep.columns.output_step == 1 && fits(builder.architecture, sweep);
  };
  if (!all_writers(builder, x, takes_it) || x.writers.front() < operand.ready) return false;
  for (const std::size_t index : x.writers) {
    Sweep& sweep = builder.graph.sweeps[index];
    sweep.crossbar.eltwise = operation;
    sweep.operand = operand.view;
    sweep.operand->first_block += sweep.output.first_block;
    sweep.rows.operand_start = sweep.rows.output_start;
    sweep.columns.operand_start = sweep.columns.output_start;
  }
  return true;
}

constexpr int half_table = table_entries / 2;
/// The exponent field 31, which the hardware reads as a number too large for FP16.
constexpr Half overflowing_bits = largest_half + 1;
constexpr int finite_entries = overflowing_bits >> (16 - table_index_bits);

}  // namespace

FeatureMap apply_stage(SweepBuilder& builder, FeatureMap x, Stage stage, const std::function<void(Sweep&)>& set_up) {
  if (!all_writers(builder, x, [&](const Sweep& sweep) { return last_stage(sweep.crossbar) < stage; })) {
    x = builder.copy(x, x.extent());
  }
  for (const std::size_t index : x.writers) set_up(builder.graph.sweeps[index]);
  return x;
}

FeatureMap scale_and_shift(SweepBuilder& builder, FeatureMap x, const Reals& scales, const Reals& shifts) {
  const bool only_shifts = std::ranges::all_of(scales, [](double scale) { return scale == 1; });
  const auto takes_it = [&](const Sweep& sweep) {
    const Compute& crossbar = sweep.crossbar;
    const bool only_adds = last_stage(sweep.crossbar) == Stage::eltwise && crossbar.eltwise == Eltwise::add &&
                           crossbar.activation == Activation::bypass;
    return sweep.mode != Mode::maximum && (last_stage(sweep.crossbar) == Stage::array || (only_shifts && only_adds));
  };
  if (!all_writers(builder, x, takes_it)) {
    x = builder.copy(x, x.extent());
    builder.graph.sweeps.back().mode = Mode::depthwise;
  }
  for_each_lane(builder, x, [&](OutputLane& lane, std::int64_t channel) {
    lane.scale *= scales[channel];
    lane.bias = lane.bias * scales[channel] + shifts[channel];
  });
  return x;
}

FeatureMap apply_slopes(SweepBuilder& builder, FeatureMap x, const Reals& slopes) {
  x = apply_stage(builder, std::move(x), Stage::activation,
                  [](Sweep& sweep) { sweep.crossbar.activation = Activation::slope; });
  for_each_lane(builder, x, [&](OutputLane& lane, std::int64_t channel) { lane.slope = slopes[channel]; });
  return x;
}

FeatureMap apply_clamp(SweepBuilder& builder, FeatureMap x, double low, double high) {
  x = apply_stage(builder, std::move(x), Stage::clamp, [&](Sweep& sweep) {
    sweep.crossbar.clamp = true;
    sweep.crossbar.clamp_low = half_bits(low);
    sweep.crossbar.clamp_high = half_bits(high);
  });
  return low > 0 || high < 0 ? with_holes_cleared(builder, std::move(x)) : x;
}

Reals table_points() {
  Reals points;
  for (const double sign : {1, -1}) {
    for (int point = 0; point <= 2 * finite_entries; ++point) {
      points.push_back(sign * value_of(point << (15 - table_index_bits)));
    }
  }
  return points;
}

Lanes table_entries_for(const Reals& values) {
  Lanes entries(2 * static_cast<std::size_t>(table_entries));
  for (int half = 0; half < 2; ++half) {
    for (int entry = 0; entry < finite_entries; ++entry) {
      const std::size_t first = half * (2 * finite_entries + 1) + 2 * entry;
      const double start = values[first];
      const double end = values[first + 2];
      std::uint16_t* base_and_slope = &entries[2 * (half * half_table + entry)];
      // Where the function has no value that FP16 can hold, the overlay reports an overflow.
      if (std::isnan(start) || std::abs(start) > largest_feature) {
        base_and_slope[0] = overflowing_bits;
        continue;
      }
      // A chord lies all on one side of a curve. Moved by this, its errors add up to nothing. Zero stays exact.
      const double lift = entry > 0 && std::isfinite(end) ? (2 * values[first + 1] - start - end) / 3 : 0;
      base_and_slope[0] = half_bits(start + lift);
      base_and_slope[1] = std::isnan(end) ? 0 : half_bits(end + lift - value_of(base_and_slope[0]));
    }
  }
  return entries;
}

FeatureMap apply_table(SweepBuilder& builder, FeatureMap x, const Lanes& entries) {
  const std::shared_ptr<const Lanes> table = builder.shared_table(entries);
  x = apply_stage(builder, std::move(x), Stage::activation, [&](Sweep& sweep) {
    sweep.crossbar.activation = Activation::table;
    sweep.table = table;
  });
  const bool moves_zero = value_of(entries.front()) != 0;
  return moves_zero ? with_holes_cleared(builder, std::move(x)) : x;
}

FeatureMap combine(SweepBuilder& builder, Eltwise operation, const FeatureMap& a, const FeatureMap& b,
                   const Extent& extent) {
  if (a.extent() == extent && try_operand(builder, operation, a, b)) return a;
  if (b.extent() == extent && try_operand(builder, operation, b, a)) return b;
  const bool b_is_whole = b.extent() == extent;
  FeatureMap y = builder.copy(b_is_whole ? b : a, extent);
  try_operand(builder, operation, y, b_is_whole ? a : b);
  return y;
}

void set_pool(Compute& crossbar, Pool pool, std::int64_t span, double weight) {
  const int shift = std::ilogb(((1 << Compute::pool_weight_bits) - 1) / weight);
  crossbar.pool = pool;
  crossbar.pool_span = span;
  crossbar.pool_weight = std::llround(std::ldexp(weight, shift));
  crossbar.pool_exponent = -accumulator_fraction - shift;
}

bool try_pool_columns(SweepBuilder& builder, FeatureMap& x, Pool pool, std::int64_t span, double weight) {
  // With a 16-bit weight, longer sums could wrap.
  constexpr std::int64_t longest_span = 1024;
  const auto takes_it = [&](Sweep sweep) {
    if (last_stage(sweep.crossbar) >= Stage::pool || sweep.needs_all_blocks()) return false;
    sweep.crossbar.pool = pool;
    sweep.crossbar.pool_span = span;
    return sweep.columns.count == x.view.width && sweep.columns.output_step == 1 && fits(builder.architecture, sweep);
  };
  if (!builder.architecture.has_pool || span < 2 || span > longest_span || !all_writers(builder, x, takes_it)) {
    return false;
  }
  for (const std::size_t index : x.writers) set_pool(builder.graph.sweeps[index].crossbar, pool, span, weight);
  x.view.width = ceil_div(x.view.width, span);
  builder.graph.storages[x.view.storage].positions = x.view.height * x.view.width;
  for (const std::size_t index : x.writers) builder.graph.sweeps[index].output.width = x.view.width;
  return true;
}

}  // namespace tercet::fpga
