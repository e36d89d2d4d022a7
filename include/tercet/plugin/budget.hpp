#pragma once

#include <cstdint>

// A few bytes of a file can stand for any amount of work, as when each function calls the next twice. So reading and
// optimising a model each have a budget, on the thread that does them. docs/trust.md has the amounts.
namespace tercet {

enum class Resource : std::uint8_t {
  nodes,   ///< Results added to any graph.
  bytes,   ///< Memory taken, whether or not it is given back. Tensors are counted without being asked.
  steps,   ///< Elements that are computed as nodes are added, and other work that leaves nothing behind.
  folding  ///< Elements that the passes compute. Running out of these is no error.
};

/// Call it before work whose amount the file's size does not bound. Past the budget it throws something that is no
/// `std::exception`, so that no handler takes it for one layer's fault. With no budget it does nothing.
void spend(Resource resource, std::uint64_t amount);

}  // namespace tercet
