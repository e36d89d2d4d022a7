#include "core/runtime/device_registry.hpp"

#include <algorithm>

#include "core/reference/reference_device.hpp"
#include "core/runtime/modules.hpp"
#include "core/support/text.hpp"
#include "tercet/plugin/fail.hpp"

namespace tercet {
namespace {

constexpr std::string_view reference_family = "reference";

std::vector<std::string> family_names() {
  std::vector<std::string> names = device_module_names();
  names.emplace_back(reference_family);
  return names;
}

}  // namespace

std::shared_ptr<const Device> DeviceRegistry::find(std::string_view name) {
  const std::string wanted = lower_case(trimmed(name));
  const std::string family = wanted.substr(0, wanted.find('.'));
  std::vector<std::string> families = family_names();
  if (std::ranges::count(families, family) != 0) {
    for (const auto& device : devices_of(family)) {
      if (wanted == family || wanted == lower_case(device->info().name)) return device;
    }
  }
  std::ranges::transform(families, families.begin(), upper_case);
  fail("unknown device '{}'; the devices are {}", name, quoted_list(families));
}

std::vector<DeviceInfo> DeviceRegistry::list() {
  std::vector<DeviceInfo> infos;
  for (const std::string& family : family_names()) {
    try {
      for (const auto& device : devices_of(family)) infos.push_back(device->info());
    } catch (const std::exception& error) {
      infos.push_back({.name = upper_case(family), .fault = error.what()});
    }
  }
  return infos;
}

const std::vector<std::shared_ptr<const Device>>& DeviceRegistry::devices_of(const std::string& family) {
  const std::scoped_lock lock(mutex_);
  if (!families_.contains(family)) {
    families_[family] =
        family == reference_family ? std::vector{make_reference_device()} : load_device_module(family).devices();
  }
  return families_.at(family);
}

}  // namespace tercet
