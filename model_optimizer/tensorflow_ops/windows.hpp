#pragma once

#include "model_optimizer/common/channels_last.hpp"
#include "model_optimizer/tensorflow_ops/operation.hpp"

namespace tercet::tensorflow {

/// By the attribute `data_format`.
Channels channels_of(const Operation& op);

/// The spatial entries of a list that has one for each axis of `x`. Throws unless the others are `neutral`.
Ints spatial_entries(const Operation& op, const Ints& list, Value x, std::int64_t neutral = 1);

/// By the attributes `data_format`, `strides`, `dilations`, `padding` and `explicit_paddings`.
Sliding sliding_of(const Operation& op, Value x);

}  // namespace tercet::tensorflow
