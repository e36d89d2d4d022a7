#pragma once

#include <random>

#include "tercet/port.hpp"
#include "tercet/tensor.hpp"

namespace tercet::apps {

/// Made-up values for an input. An unknown batch is 1; any other unknown size throws, with `advice`.
Tensor random_tensor(const Port& port, std::minstd_rand& random, std::string_view advice);

}  // namespace tercet::apps
