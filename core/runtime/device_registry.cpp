#include "core/runtime/device_registry.hpp"

#include <algorithm>
#include <set>

#include "core/reference/reference_device.hpp"
#include "core/runtime/modules.hpp"
#include "tercet/plugin/fail.hpp"
#include "tercet/plugin/text.hpp"

namespace tercet {
namespace {

constexpr std::string_view reference_family = "reference";
constexpr std::string_view gpu_family = "gpu";

std::string family_of(std::string_view name) { return lower_case(name.substr(0, name.find('.'))); }

}  // namespace

std::shared_ptr<const Device> DeviceRegistry::find(std::string_view name) {
  const std::string wanted = lower_case(trimmed(name));
  const std::string family = family_of(wanted);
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

std::vector<std::shared_ptr<const Device>> DeviceRegistry::real_gpus() {
  try {
    if (std::ranges::count(family_names(), gpu_family) != 0) devices_of(std::string(gpu_family));
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): `list` reports the fault.
  }
  std::vector<std::shared_ptr<const Device>> gpus;
  const std::scoped_lock lock(mutex_);
  for (const auto& [family, devices] : families_) {
    std::ranges::copy_if(devices, std::back_inserter(gpus),
                         [](const auto& device) { return device->info().is_real_gpu; });
  }
  return gpus;
}

void DeviceRegistry::add(std::shared_ptr<const Device> device) {
  if (!device) fail("the device to add is null");
  const std::string name = device->info().name;
  const std::scoped_lock lock(mutex_);
  auto& family = families_[family_of(name)];
  if (std::ranges::any_of(family,
                          [&](const auto& other) { return lower_case(other->info().name) == lower_case(name); })) {
    fail("there is a device named '{}' already", name);
  }
  family.push_back(std::move(device));
}

std::vector<std::string> DeviceRegistry::family_names() {
  const std::vector<std::string> plugins = device_module_names();
  std::set<std::string> sorted(plugins.begin(), plugins.end());
  const std::scoped_lock lock(mutex_);
  for (const auto& [family, devices] : families_) sorted.insert(family);
  sorted.erase(std::string(reference_family));
  std::vector<std::string> names(sorted.begin(), sorted.end());
  names.emplace_back(reference_family);
  return names;
}

std::vector<std::shared_ptr<const Device>> DeviceRegistry::devices_of(const std::string& family) {
  const std::scoped_lock lock(mutex_);
  if (!families_.contains(family)) {
    families_[family] =
        family == reference_family ? std::vector{make_reference_device()} : load_device_module(family).devices();
  }
  return families_.at(family);
}

}  // namespace tercet
