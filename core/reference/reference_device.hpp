#pragma once

#include "tercet/plugin/device.hpp"

namespace tercet {

inline constexpr std::string_view reference_device_name = "REFERENCE";

/// The device that runs every op on its reference kernel: slow, and what all others are compared with.
std::shared_ptr<const Device> make_reference_device();

}  // namespace tercet
