#pragma once

#include "core/runtime/program.hpp"

namespace tercet {

/// MULTI: gives each run to the first of these programs of one model that has a free stream, and else waits for one.
std::unique_ptr<Stage> make_multi_stage(std::vector<std::shared_ptr<const Program>> replicas);

}  // namespace tercet
