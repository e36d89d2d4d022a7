#pragma once

#include "tercet/plugin/device.hpp"

namespace tercet::cpu {

std::unique_ptr<Executable> make_executable(const Graph& graph, const CompileOptions& options, Store& store);

}  // namespace tercet::cpu
