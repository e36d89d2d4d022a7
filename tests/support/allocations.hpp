#pragma once

#include <cstddef>

namespace tercet::test {

/// How often this thread has called `operator new`, in any library.
std::size_t allocation_count();

}  // namespace tercet::test
