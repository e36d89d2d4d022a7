#pragma once

#include <span>

#include "tercet/plugin/layer_builder.hpp"

// Steps that several formats have, and that treat each element on its own.
namespace tercet {

/// An f32 constant of rank 1.
Value real_list(const LayerBuilder& build, const Reals& numbers);
/// Combines the operands from left to right. Throws if there are none.
Value fold(const LayerBuilder& build, const Op& op, std::span<const Value> operands);
/// Adds `size` to the positions that are negative.
Value counted_from_front(const LayerBuilder& build, Value positions, Value size);

Value leaky_relu(const LayerBuilder& build, Value x, double slope);
/// The slopes broadcast against `x`.
Value parametric_relu(const LayerBuilder& build, Value x, Value slopes);
Value clamp_between(const LayerBuilder& build, Value x, double low, double high);
/// SELU with the constants that make it self-normalising.
Value standard_selu(const LayerBuilder& build, Value x);

/// Both keep their digits near zero.
Value exp_minus_one(const LayerBuilder& build, Value x);
Value log_one_plus(const LayerBuilder& build, Value x);

/// Keys's cubic filter with the parameter `a`, at distances from 0 to 2.
Value cubic_weights(const LayerBuilder& build, Value distance, double a);

}  // namespace tercet
