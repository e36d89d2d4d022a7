#include "core/runtime/program.hpp"

#include <algorithm>

#include "core/reference/reference_device.hpp"
#include "core/runtime/placement.hpp"
#include "core/support/text.hpp"
#include "tercet/plugin/fail.hpp"
#include "tercet/plugin/importer.hpp"

namespace tercet {
namespace {

void check_precision(const DeviceInfo& device, Precision precision) {
  if (std::ranges::count(device.precisions, precision) != 0) return;
  std::vector<std::string> names;
  names.reserve(device.precisions.size());
  for (const Precision offered : device.precisions) names.emplace_back(to_string(offered));
  fail("{} has no precision '{}'; it has {}", device.name, to_string(precision), quoted_list(names));
}

CompileOptions resolve_options(CompileOptions options, const Device& device) {
  check_precision(device.info(), options.precision);
  if (options.threads < 0 || options.streams < 0) fail("the numbers of threads and streams cannot be negative");
  options.threads = options.threads == 0 ? available_threads() : std::min(options.threads, available_threads());
  if (options.streams == 0) options.streams = device.preferred_streams(options.hint, options.threads);
  options.streams = std::min(options.streams, options.threads);
  options.threads -= options.threads % options.streams;
  return options;
}

void check_support(const Partition& partition, const Device& device) {
  UnsupportedLayers unsupported;
  for (const LayerPlacement& placement : place_layers(partition, device)) {
    if (placement.device.empty()) unsupported.add(placement.layers.front(), placement.op, placement.reason);
  }
  unsupported.check("layers that " + device.info().name + " cannot run");
}

}  // namespace

Program::Program(const Model& model, const Device& target, const CompileOptions& requested)
    : source(model.source()),
      device(target.info().name),
      options(resolve_options(requested, target)),
      inputs(model.inputs()),
      outputs(model.outputs()),
      streams(std::make_unique<Streams>(options.streams, options.threads / options.streams)) {
  with_threads(options.threads, [&] {
    Partition partition = prepare_graph(model.graph(), options);
    check_support(partition, target);
    slot_count = partition.slot_count;
    for (Part& part : partition.parts) {
      stages.push_back({part.sized_by_data ? compile_host_stage(part.graph, options)
                                           : compile_device_stage(part.graph, target, options),
                        part.sized_by_data ? std::string(reference_device_name) : device, std::move(part.input_slots),
                        std::move(part.output_slots)});
    }
  });
}

}  // namespace tercet
