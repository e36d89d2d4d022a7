#pragma once

#include "plugins/gpu/binding.hpp"
#include "plugins/gpu/network.hpp"
#include "tercet/plugin/arena_layout.hpp"

namespace tercet::gpu {

/// One launch, or none for a layer that is only a view.
struct Step {
  const Layer* layer = nullptr;
  std::string kernel;
  Index macs = 0;
  const Program* program = nullptr;
  Index groups = 0;
  std::vector<std::byte> sizes{};
  Result result{};
  /// In the order of the kernel's arguments.
  std::vector<Binding> tensors{};
};

/// A network's launches for one set of sizes.
struct Schedule {
  struct Buffer {
    BufferLife life;
    /// Null unless it is a constant or a table.
    Memory memory{};
  };

  std::vector<Step> steps;
  /// The inputs, the record of a fault and the outputs come first, in this order.
  std::vector<Buffer> buffers;
  std::size_t inputs = 0;
  std::size_t outputs = 0;
  std::size_t table_bytes = 0;

  std::size_t fault_buffer() const { return inputs; }
  std::size_t ports() const { return inputs + 1 + outputs; }
};

}  // namespace tercet::gpu
