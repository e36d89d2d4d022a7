#include "tercet/core.hpp"

namespace tercet {

std::string_view version() { return TERCET_VERSION; }

}  // namespace tercet
