#pragma once

#include <fmt/base.h>

#include <string>
#include <string_view>

#include "tercet/error.hpp"

namespace tercet {

[[noreturn]] void vfail(fmt::string_view format, fmt::format_args arguments);

/// Throws an `Error` with a formatted message.
template <class... Arguments>
[[noreturn]] void fail(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  vfail(format.get(), fmt::make_format_args(arguments...));
}

/// Throws the exception in flight as an `Error` that starts with `context` and a colon. `Cancelled` stays as it is.
/// For use in `catch (...)`.
[[noreturn]] void rethrow_with_context(std::string_view context);

}  // namespace tercet
