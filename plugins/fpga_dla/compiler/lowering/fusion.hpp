#pragma once

#include <functional>

#include "plugins/fpga_dla/compiler/lowering/sweep_builder.hpp"
#include "plugins/fpga_dla/isa/stages.hpp"

// Work that the sweeps which write a tensor take on where the crossbar's order allows, and a new sweep where not.
// Lists have one entry for each channel.
namespace tercet::fpga {

/// x, or a copy of it if this stage or a later one is taken, with `set_up` called on each of its writers.
FeatureMap apply_stage(SweepBuilder& builder, FeatureMap x, Stage stage, const std::function<void(Sweep&)>& set_up);

FeatureMap scale_and_shift(SweepBuilder& builder, FeatureMap x, const Reals& scales, const Reals& shifts);
FeatureMap apply_slopes(SweepBuilder& builder, FeatureMap x, const Reals& slopes);
FeatureMap apply_clamp(SweepBuilder& builder, FeatureMap x, double low, double high);

/// A function's values at each of `table_points`, as a table.
Lanes table_entries_for(const Reals& values);
/// The start and middle of each entry, and the end of the last: the positive half, then the negative.
Reals table_points();
FeatureMap apply_table(SweepBuilder& builder, FeatureMap x, const Lanes& entries);

/// Both have the same lanes, and broadcast to `extent`.
FeatureMap combine(SweepBuilder& builder, Eltwise operation, const FeatureMap& a, const FeatureMap& b,
                   const Extent& extent);

/// Sets the Pool block to give the maximum, or `weight` times the sum, of each `span` columns.
void set_pool(Compute& crossbar, Pool pool, std::int64_t span, double weight);
/// Makes x's writers do that. False if they cannot.
bool try_pool_columns(SweepBuilder& builder, FeatureMap& x, Pool pool, std::int64_t span, double weight);

}  // namespace tercet::fpga
