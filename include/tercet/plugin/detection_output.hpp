#pragma once

#include "tercet/plugin/op.hpp"

namespace tercet {

/// Calls `task(index)` for each index below `count`, in any order and on any threads.
using ForEach = std::function<void(std::int64_t count, const std::function<void(std::int64_t)>& task)>;

/// DetectionOutput on f32 in host memory. Sorting and suppressing are one task for each class.
void write_detections(const KernelCall& call, const ForEach& for_each);

}  // namespace tercet
