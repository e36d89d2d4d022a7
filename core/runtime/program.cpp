#include "core/runtime/program.hpp"

#include <algorithm>

#include "core/runtime/graph_stage.hpp"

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
  const Placement placement(model.graph(), target);
  placement.require_support(target);
  variables = placement.variables;
  const auto compile = [&](const Part& part) {
    const Target::Member& member = target.members[part.member];
    PlacedStage placed{nullptr, member.info.name, streams[part.member]};
    with_threads(member.options.threads,
                 [&] { placed.stage = compile_device_stage(part.graph, *member.device, member.options); });
    return placed;
  };
  stage = compile_graph_stage(cut_into_parts(placement), compile, options);
}

}  // namespace tercet
