#pragma once

#include "plugins/gpu/driver/card.hpp"
#include "tercet/plugin/device.hpp"

namespace tercet::gpu {

/// Packs the weights, tunes if asked to, and builds every program that a plan may use.
std::unique_ptr<Executable> make_executable(Card& card, const Graph& graph, const CompileOptions& options,
                                            Store& store);

}  // namespace tercet::gpu
