#include "core/runtime/target.hpp"

#include <algorithm>

#include "core/runtime/device_registry.hpp"
#include "core/runtime/streams.hpp"
#include "core/support/text.hpp"
#include "tercet/plugin/fail.hpp"

namespace tercet {
namespace {

constexpr std::string_view hetero = "HETERO";

void check_precision(const DeviceInfo& device, Precision precision) {
  if (device.precisions.empty() || std::ranges::count(device.precisions, precision) != 0) return;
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
  return {std::move(device), std::move(info), std::move(options)};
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

}  // namespace

Target resolve_target(DeviceRegistry& registry, std::string_view name, const CompileOptions& options) {
  if (options.threads < 0 || options.streams < 0) fail("the numbers of threads and streams cannot be negative");
  const std::size_t colon = name.find(':');
  const bool is_hetero = upper_case(trimmed(name.substr(0, colon))) == hetero;
  const std::vector<std::string_view> names =
      is_hetero ? split_list(colon == std::string_view::npos ? "" : name.substr(colon + 1)) : std::vector{name};
  if (names.empty()) fail("HETERO needs its devices in order of priority, as in HETERO:FPGA,CPU");

  Target target{.name = is_hetero ? std::string(hetero) + ':' : ""};
  for (const std::string_view device_name : names) {
    std::shared_ptr<const Device> device = registry.find(device_name);
    if (std::ranges::count(target.members, device, &Target::Member::device) != 0)
      fail("'{}' names {} twice", name, device->info().name);
    if (!target.members.empty()) target.name += ',';
    target.name += target.members.emplace_back(make_member(std::move(device), options)).info.name;
  }
  for (const auto& [layer, device_name] : options.affinity)
    target.affinity[layer] = find_member(target, device_name, layer);
  return target;
}

}  // namespace tercet
