#pragma once

#include "plugins/cpu/simd/finish.hpp"
#include "tercet/plugin/view.hpp"

namespace tercet::cpu {

using namespace strided;

}  // namespace tercet::cpu
