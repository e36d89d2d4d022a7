#pragma once

#include "tercet/plugin/device.hpp"

namespace tercet::fpga {

/// A copy that shares the constants' elements. Its inputs have these sizes, unless `sizes` is empty. The overlay cannot
/// read an empty tensor, so what follows from such tensors and constants alone, as a padded row does, is a constant.
Graph sized_copy(const Graph& source, Sizes sizes);

}  // namespace tercet::fpga
