#include "core/runtime/program.hpp"

#include <algorithm>

#include "core/runtime/graph_stage.hpp"
#include "core/runtime/multi_stage.hpp"
#include "tercet/plugin/forget.hpp"

namespace tercet {
namespace {

/// Of devices that work at the same time.
template <class Item, class Options>
CompileOptions combined_options(const std::vector<Item>& items, Options options_of) {
  CompileOptions options = std::invoke(options_of, items.front());
  for (const Item& item : std::span(items).subspan(1)) {
    options.streams += std::invoke(options_of, item).streams;
    options.threads = std::max(options.threads, std::invoke(options_of, item).threads);
  }
  return options;
}

}  // namespace

std::shared_ptr<Store> keep_nothing(const Device& /*device*/, const CompileOptions& /*options*/) {
  return std::make_shared<Store>();
}

Program::Program(const std::vector<std::shared_ptr<const Program>>& replicas)
    : Interface(*replicas.front()),
      was_precompiled(std::ranges::all_of(replicas, &Program::was_precompiled)),
      options(combined_options(replicas, &Program::options)),
      variables(replicas.front()->variables),
      stage(make_multi_stage(replicas)),
      queue(options.streams) {
  for (const auto& replica : replicas) device += (device.empty() ? "MULTI:" : ",") + replica->device;
}

Program::Program(Interface interface, PreparedGraph graph, const Target& target, const StoreMaker& make_store)
    : Interface(std::move(interface)),
      device(target.name),
      options(combined_options(target.members, &Target::Member::options)),
      queue(options.streams) {
  std::vector<std::shared_ptr<Streams>> streams;
  streams.reserve(target.members.size());
  for (const Target::Member& member : target.members) {
    streams.push_back(
        std::make_shared<Streams>(member.options.streams, member.options.threads / member.options.streams));
  }
  const Placement placement(std::move(graph), target);
  placement.require_support(target);
  variables = placement.variables;
  const auto compile = [&](const Part& part) {
    const Target::Member& member = target.members[part.member];
    PlacedStage placed{nullptr, member.info.name, streams[part.member]};
    with_threads(member.options.threads,
                 [&] { placed.stage = compile_device_stage(part.graph, *member.device, member.options, make_store); });
    return placed;
  };
  const Partition partition = cut_into_parts(placement);
  forget_constants(*placement.graph);
  stage = compile_graph_stage(partition, compile, options);
}

}  // namespace tercet
