#pragma once

#include "tercet/plugin/window.hpp"

// What the rules of convolutions and pools share.
namespace tercet {

/// The attributes that every window has, followed by `others`.
std::vector<AttributeDefinition> window_attributes(std::vector<AttributeDefinition> others);

/// Checks the window's attributes, and gives the output's shape. The ranks of the operands have been checked.
PartialShape window_output_shape(const Op& op, const Operands& operands, Dim channels);

inline bool is_grouped(const Operands& convolution) { return convolution[1].rank() > convolution[0].rank(); }

}  // namespace tercet
