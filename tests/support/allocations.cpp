#include "tests/support/allocations.hpp"

#include <cstdlib>
#include <new>

namespace {

thread_local std::size_t allocations = 0;

}  // namespace

std::size_t tercet::test::allocation_count() { return allocations; }

void* operator new(std::size_t bytes) {
  ++allocations;
  if (void* const memory = std::malloc(bytes + (bytes == 0 ? 1 : 0))) return memory;
  throw std::bad_alloc();
}

void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*bytes*/) noexcept { std::free(memory); }
