#pragma once

#include <cstdint>

// For estimates that only have to tell microseconds from milliseconds.
namespace tercet {

inline constexpr double processor_gflops_per_thread = 60;
inline constexpr double processor_gigabytes_per_second = 30;
/// Between the host and a device with its own memory.
inline constexpr double bus_gigabytes_per_second = 10;
/// What an unknown size counts as.
inline constexpr std::int64_t assumed_size = 128;

}  // namespace tercet
