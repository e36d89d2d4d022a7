#pragma once

#include <array>
#include <chrono>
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
  /// This step's counter and those of the steps after it; null unless profiling.
  std::chrono::nanoseconds* times = nullptr;

  /// Inside a pipeline, a stage's input and output lie in its worker's scratch: each is a buffer moved so that the
  /// rows at hand fall there.
  struct MovedBuffer {
    std::size_t buffer = SIZE_MAX;
    std::byte* start = nullptr;
  };
  std::array<MovedBuffer, 2> windows{};

  template <class T = float>
  T* at(Address address) const {
    std::byte* start = buffers[address.buffer];
    for (const MovedBuffer& window : windows) start = window.buffer == address.buffer ? window.start : start;
    return reinterpret_cast<T*>(start + address.bytes);
  }

  /// A worker's own memory, as large as the layer asked for, and kept by no one between steps.
  template <class T = float>
  T* scratch(int worker) const {
    return reinterpret_cast<T*>(scratch_start + worker * scratch_stride);
  }
};

using StepFunction = std::function<void(const Frame&)>;

}  // namespace tercet::cpu
