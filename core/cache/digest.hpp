#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// Names for content: XXH3's 128 bits, as 32 hexadecimal digits.
namespace tercet::cache {

inline constexpr std::size_t digest_length = 32;

std::string digest_of(std::string_view text);
/// Of many long runs of bytes together, on the threads of the current arena. Leaves no mapped page resident.
std::string digest_of(const std::vector<std::span<const std::byte>>& runs);

/// Names the build of the shared library or program that holds this address.
std::string build_of(const void* address);
const std::string& runtime_build();

}  // namespace tercet::cache
