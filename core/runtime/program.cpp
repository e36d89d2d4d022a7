#include "core/runtime/program.hpp"

#include <algorithm>

#include "core/reference/reference_device.hpp"
#include "core/runtime/partition.hpp"
#include "core/runtime/placement.hpp"

namespace tercet {
namespace {

CompileOptions combined_options(const Target& target) {
  CompileOptions options = target.members.front().options;
  for (const Target::Member& member : std::span(target.members).subspan(1)) {
    options.streams += member.options.streams;
    options.threads = std::max(options.threads, member.options.threads);
  }
  return options;
}

Partition partition_model(const Model& model, const Target& target) {
  const Placement placement(model.graph(), target);
  placement.require_support(target);
  return cut_into_parts(placement.graph, placement.nodes, placement.assignments);
}

}  // namespace

Program::Program(const Model& model, const Target& target)
    : source(model.source()),
      device(target.name),
      options(combined_options(target)),
      inputs(model.inputs()),
      outputs(model.outputs()),
      queue(options.streams) {
  std::vector<std::shared_ptr<Streams>> streams;
  streams.reserve(target.members.size());
  for (const Target::Member& member : target.members) {
    streams.push_back(
        std::make_shared<Streams>(member.options.streams, member.options.threads / member.options.streams));
  }
  Partition partition = partition_model(model, target);
  slot_count = partition.slot_count;
  for (Part& part : partition.parts) {
    PlacedStage& placed = stages.emplace_back(nullptr, std::string(reference_device_name), nullptr,
                                              std::move(part.input_slots), std::move(part.output_slots));
    if (part.member == Target::host) {
      placed.stage = compile_host_stage(part.graph, options);
      continue;
    }
    const Target::Member& member = target.members[part.member];
    placed.device = member.info.name;
    placed.streams = streams[part.member];
    with_threads(member.options.threads,
                 [&] { placed.stage = compile_device_stage(part.graph, *member.device, member.options); });
  }
}

}  // namespace tercet
