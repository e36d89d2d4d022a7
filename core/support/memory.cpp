#include "tercet/plugin/memory.hpp"

#include <sanitizer/asan_interface.h>
#include <sys/mman.h>

#include <cstdlib>

#include "tercet/plugin/budget.hpp"
#include "tercet/plugin/fail.hpp"

namespace tercet {
namespace {

[[noreturn]] void fail_to_allocate(std::size_t bytes) { fail("out of memory: {} bytes were needed", bytes); }

/// Huge pages take 512 times fewer faults to fill, and fewer TLB entries to stream through.
std::shared_ptr<std::byte> map_huge_pages(std::size_t bytes) {
  const std::size_t mapped = bytes + huge_page;
  void* const mapping = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) fail_to_allocate(bytes);
  void* start = mapping;
  std::size_t space = mapped;
  std::align(huge_page, bytes, start, space);
  madvise(start, bytes, MADV_HUGEPAGE);
  return {static_cast<std::byte*>(start), [mapping, mapped](std::byte*) { munmap(mapping, mapped); }};
}

}  // namespace

std::shared_ptr<std::byte> allocate_memory(std::size_t bytes) {
  spend(Resource::bytes, bytes);
  if (bytes >= huge_page) return map_huge_pages(bytes);
  // Before 2.38, glibc's `aligned_alloc` cannot reuse a freed block for one of the same size, so its heap creeps up.
  const std::size_t whole_lines = (bytes / memory_alignment + 1) * memory_alignment;
  std::size_t space = whole_lines + memory_alignment;
  void* const memory = std::malloc(space);
  if (memory == nullptr) fail_to_allocate(bytes);
  void* start = memory;
  std::align(memory_alignment, whole_lines, start, space);
  ASAN_POISON_MEMORY_REGION(static_cast<std::byte*>(start) + bytes, space - bytes);
  return {static_cast<std::byte*>(start), [memory](std::byte*) { std::free(memory); }};
}

}  // namespace tercet
