#pragma once

#include <chrono>

namespace tercet::apps {

using Clock = std::chrono::steady_clock;

inline double to_milliseconds(Clock::duration time) { return std::chrono::duration<double, std::milli>(time).count(); }
inline double milliseconds_since(Clock::time_point start) { return to_milliseconds(Clock::now() - start); }

}  // namespace tercet::apps
