#include "core/runtime/target.hpp"

#include <algorithm>

#include "core/runtime/device_registry.hpp"
#include "core/runtime/streams.hpp"
#include "tercet/plugin/fail.hpp"
#include "tercet/plugin/text.hpp"

namespace tercet {
namespace {

constexpr std::string_view hetero = "HETERO";
constexpr std::string_view multi = "MULTI";
constexpr std::string_view automatic = "AUTO";

bool has_precision(const DeviceInfo& device, Precision precision) {
  return device.precisions.empty() || std::ranges::count(device.precisions, precision) != 0;
}

void check_precision(const DeviceInfo& device, Precision precision) {
  if (has_precision(device, precision)) return;
  std::vector<std::string> names;
  names.reserve(device.precisions.size());
  for (const Precision offered : device.precisions) names.emplace_back(to_string(offered));
  fail("{} has no precision '{}'; it has {}", device.name, to_string(precision), quoted_list(names));
}

Target::Member make_member(std::shared_ptr<const Device> device, CompileOptions options) {
  DeviceInfo info = device->info();
  if (!info.fault.empty()) fail("{} cannot be used: {}", info.name, info.fault);
  check_precision(info, options.precision);
  options.threads = options.threads == 0 ? available_threads() : std::min(options.threads, available_threads());
  if (options.streams == 0) options.streams = device->preferred_streams(options.hint, options.threads);
  options.streams = std::min(options.streams, options.threads);
  options.threads -= options.threads % options.streams;
  const ImageFamily* const family = options.image.empty() ? nullptr : device->images();
  auto image = family != nullptr ? family->find(options.image) : nullptr;
  return {std::move(device), std::move(info), std::move(options), std::move(image)};
}

/// "GPU" also names "GPU.1", where that is the one that HETERO was given.
std::size_t find_member(const Target& target, std::string_view name, std::string_view layer) {
  const std::string wanted = lower_case(trimmed(name));
  const auto found = std::ranges::find_if(target.members, [&](const Target::Member& member) {
    const std::string full = lower_case(member.info.name);
    return full == wanted || full.starts_with(wanted + '.');
  });
  if (found == target.members.end())
    fail("layer '{}' has an affinity to '{}', which is not in {}", layer, name, target.name);
  return found - target.members.begin();
}

using Devices = std::vector<std::shared_ptr<const Device>>;

Devices find_devices(DeviceRegistry& registry, std::string_view name, const std::vector<std::string_view>& names) {
  Devices devices;
  for (const std::string_view device_name : names) {
    std::shared_ptr<const Device> device = registry.find(device_name);
    if (std::ranges::count(devices, device) != 0) fail("'{}' names {} twice", name, device->info().name);
    devices.push_back(std::move(device));
  }
  return devices;
}

Target make_target(std::string prefix, const Devices& devices, const CompileOptions& options) {
  Target target{.name = std::move(prefix)};
  for (const std::shared_ptr<const Device>& device : devices) {
    if (!target.members.empty()) target.name += ',';
    target.name += target.members.emplace_back(make_member(device, options)).info.name;
  }
  for (const auto& [layer, device_name] : options.affinity)
    target.affinity[layer] = find_member(target, device_name, layer);
  return target;
}

/// Leaves out the devices that are faulty or lack the precision, but keeps one to say why there is no other.
Devices usable_devices(const Devices& devices, Precision precision) {
  Devices usable = devices;
  std::erase_if(usable, [&](const auto& device) {
    const DeviceInfo info = device->info();
    return !info.fault.empty() || !has_precision(info, precision);
  });
  return usable.empty() ? Devices{devices.back()} : usable;
}

Selection select_targets(DeviceRegistry& registry, std::string_view name, const CompileOptions& options) {
  const std::size_t colon = name.find(':');
  const std::string kind = upper_case(trimmed(name.substr(0, colon)));
  if (kind != hetero && kind != multi && kind != automatic) {
    return {.targets = {make_target("", {registry.find(name)}, options)}};
  }

  Devices devices =
      find_devices(registry, name, split_list(colon == std::string_view::npos ? "" : name.substr(colon + 1)));
  if (devices.empty() && kind != automatic) {
    fail("{0} needs its devices in order of priority, as in {0}:{1},CPU", kind, kind == hetero ? "FPGA" : "GPU");
  }
  if (kind == hetero) return {.targets = {make_target(kind + ':', devices, options)}};
  if (!options.affinity.empty()) fail("an affinity is for HETERO; {} runs a request on one device", kind);
  if (devices.empty()) {
    devices = registry.real_gpus();
    devices.push_back(registry.find("CPU"));
  }
  Selection selection{kind == multi ? Selection::Kind::multi : Selection::Kind::automatic};
  for (const auto& device : kind == multi ? devices : usable_devices(devices, options.precision)) {
    selection.targets.push_back(make_target("", {device}, options));
  }
  return selection;
}

}  // namespace

Selection select_devices(DeviceRegistry& registry, std::string_view name, const CompileOptions& options) {
  if (options.threads < 0 || options.streams < 0) fail("the numbers of threads and streams cannot be negative");
  if (options.max_error && !(*options.max_error >= 0)) fail("an error bound must be a number, and not negative");
  if (options.max_error && options.samples.empty()) fail("an error bound needs sample inputs");
  Selection selection = select_targets(registry, name, options);
  if (!options.samples.empty())
    selection.reference = make_target("", {registry.find("CPU")}, {.threads = options.threads});
  return selection;
}

}  // namespace tercet
