#pragma once

#include "tercet/plugin/graph.hpp"

// Elementwise ops, as OpenCL C for one element.
namespace tercet::gpu {

inline constexpr std::string_view multiplication = "$0 * $1";
inline constexpr std::string_view addition = "$0 + $1";
inline constexpr std::string_view clamping = "bounded($0, $L, $H)";

/// In terms of the node's inputs, `$0` to `$2`, and of `Link`'s two numbers; empty if there is none.
std::string expression_of(const Node& node);

/// The OpenCL type that holds one element.
std::string_view opencl_type(ElementType type);

}  // namespace tercet::gpu
