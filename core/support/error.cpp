#include <fmt/format.h>

#include <new>

#include "core/support/budget.hpp"
#include "tercet/plugin/fail.hpp"

namespace tercet {

Error::~Error() = default;
Cancelled::Cancelled() : Error("the request was cancelled") {}
Cancelled::~Cancelled() = default;

void vfail(fmt::string_view format, fmt::format_args arguments) { throw Error(fmt::vformat(format, arguments)); }

void rethrow_with_context(std::string_view context) {
  try {
    throw;
  } catch (const Cancelled&) {
    throw;
  } catch (const PastBudget& past) {
    throw PastBudget{fmt::format("{}: {}", context, past.message)};
  } catch (const std::bad_alloc&) {
    fail("{}: out of memory", context);
  } catch (const std::exception& error) {
    fail("{}: {}", context, error.what());
  }
}

}  // namespace tercet
