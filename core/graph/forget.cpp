#include "tercet/plugin/forget.hpp"

#include <sys/mman.h>

#include "tercet/plugin/memory.hpp"
#include "tercet/plugin/ops.hpp"

namespace tercet {

void forget_constant(Value constant) {
  // Smaller ones may decide sizes, and are not worth two system calls.
  constexpr std::size_t least = std::size_t{256} << 10U;
  const std::size_t size = constant.known().bytes().size();
  if (size < least || !constant.node->is(ops::Constant)) return;
  void* const nothing = mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (nothing == MAP_FAILED) return;
  auto& elements = const_cast<Tensor&>(constant.known());
  release_mapped_pages(elements.bytes());
  elements = {elements.type(), elements.shape(), nothing,
              std::shared_ptr<void>(nothing, [size](void* start) { munmap(start, size); })};
}

void forget_constants(const Graph& graph) {
  for (const Node* node : graph.nodes()) forget_constant(node->output());
}

}  // namespace tercet
