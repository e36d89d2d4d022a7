#pragma once

#include <cstddef>
#include <memory>
#include <span>

namespace tercet {

inline constexpr std::size_t memory_alignment = 64;
inline constexpr std::size_t huge_page = std::size_t{2} << 20U;

/// Undefined bytes, never null. A large block is on huge pages where the system has them, and goes back to the
/// system when released. Throws `Error` if there is no room.
std::shared_ptr<std::byte> allocate_memory(std::size_t bytes);

/// If `map_file` mapped these bytes, takes their pages out of the process's memory; a later read brings them back.
/// Any other memory is left alone.
void release_mapped_pages(std::span<const std::byte> bytes);

}  // namespace tercet
