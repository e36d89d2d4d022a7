#pragma once

#include <functional>

#include "core/runtime/target.hpp"
#include "tercet/model.hpp"

namespace tercet {

/// AUTO's choice among these single devices. `attempt` is called for each that is worth trying, best first, until it
/// does not throw. Gives the reason for the choice. `model` is called only if there is a real GPU to weigh.
std::string choose_automatically(const std::vector<Target>& candidates, const std::function<const Model&()>& model,
                                 const std::function<void(const Target&)>& attempt);

}  // namespace tercet
