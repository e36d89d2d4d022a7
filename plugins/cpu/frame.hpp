#pragma once

#include <cstddef>
#include <functional>

#include "plugins/cpu/view.hpp"
#include "plugins/cpu/workers.hpp"

namespace tercet::cpu {

/// What a step has while its plan runs.
struct Frame {
  std::byte* const* buffers;
  std::byte* scratch_start;
  std::size_t scratch_stride;
  Workers& workers;

  template <class T = float>
  T* at(Address address) const {
    return reinterpret_cast<T*>(buffers[address.buffer] + address.bytes);
  }

  /// A worker's own memory, as large as the layer asked for, and kept by no one between steps.
  template <class T = float>
  T* scratch(int worker) const {
    return reinterpret_cast<T*>(scratch_start + worker * scratch_stride);
  }
};

using StepFunction = std::function<void(const Frame&)>;

}  // namespace tercet::cpu
