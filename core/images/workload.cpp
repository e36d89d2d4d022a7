#include <fmt/format.h>

#include <algorithm>

#include "core/images/scans.hpp"
#include "core/passes/graph_copy.hpp"
#include "core/runtime/device_registry.hpp"
#include "core/runtime/partition.hpp"
#include "core/runtime/round_figures.hpp"
#include "core/runtime/subgraph.hpp"
#include "tercet/plugin/fail.hpp"
#include "tercet/plugin/image_family.hpp"
#include "tercet/plugin/ops.hpp"

namespace tercet {
namespace {

/// What the host spends on starting a job of the overlay and on learning of its end.
constexpr double seconds_per_job = 10e-6;

PartialShape settled(PartialShape shape) {
  constexpr std::int64_t picture_side = 224;
  const std::int64_t usual = shape.size() >= 4 ? picture_side : assumed_size;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) shape[axis] = shape[axis].value_or(axis == 0 ? 1 : usual);
  return shape;
}

double bytes_of(Value value) {
  return static_cast<double>(element_count(settled(value.shape())).value()) * size_of(value.type());
}

/// The parts of one inference with their sizes known, and the work outside the overlay. A body counts once.
class Division {
 public:
  explicit Division(const Target& target) : target_(target) {}

  /// `slots` has what is known of the first inputs.
  void add(const Partition& partition, std::vector<std::optional<TensorInfo>> slots) {
    slots.resize(partition.slot_count);
    for (const Part& part : partition.parts) {
      const Graph graph = sized(part, slots);
      for (std::size_t port = 0; port < graph.outputs().size(); ++port) {
        slots[part.output_slots[port]] = graph.outputs()[port].value.info();
      }
      if (part.member != Target::host && target_.members[part.member].image) {
        add_job(graph);
      } else {
        for (const Node* node : working_nodes(graph)) add_host_work(*node);
      }
      for (const Partition& body : part.bodies) add(body, {});
    }
  }

  std::vector<Graph> jobs;
  double overlay_macs = 0;
  double host_macs = 0;
  double host_seconds = 0;

 private:
  static Graph sized(const Part& part, std::span<const std::optional<TensorInfo>> slots) {
    passes::GraphCopy copy(part.graph);
    for (const Node* node : part.graph.nodes()) {
      if (!node->is(ops::Parameter)) {
        copy.copy(*node);
        continue;
      }
      TensorInfo info = slots[part.input_slots[copy.graph().inputs().size()]].value_or(node->output().info());
      info.shape = settled(info.shape);
      copy.bind(node->output(), copy.graph().add_input(node->layers, std::move(info)));
    }
    return copy.finish();
  }

  void add_job(const Graph& part) {
    const std::vector<const Node*> nodes = working_nodes(part);
    for (const Node* node : nodes) {
      if (!std::ranges::all_of(node->outputs, is_static, &TensorInfo::shape)) {
        fail("{}: its size follows from data", describe_layer(node->name(), node->op->name));
      }
      overlay_macs += node->macs().value();
    }
    const Graph& job = jobs.emplace_back(extract_subgraph(nodes, output_values(part)).graph);
    host_seconds += seconds_per_job;
    for (const auto* ports : {&job.inputs(), &job.outputs()}) {
      for (const GraphPort& port : *ports) host_seconds += bytes_of(port.value) / (1e9 * bus_gigabytes_per_second);
    }
  }

  /// On one thread, so that the choice is the same on every machine.
  void add_host_work(const Node& node) {
    const double macs = node.macs().value_or(0);
    double bytes = 0;
    for (std::size_t port = 0; port < node.outputs.size(); ++port) bytes += 2 * bytes_of(node.output(port));
    if (node.op->macs) {
      for (const Value input : node.inputs) bytes += bytes_of(input);
    }
    host_macs += macs;
    host_seconds += std::max(2 * macs / processor_gflops_per_thread, bytes / processor_gigabytes_per_second) / 1e9;
  }

  const Target& target_;
};

void add_estimates(const OverlayImage& image, const std::vector<Graph>& jobs, ImageRank& rank) {
  std::map<std::string, std::int64_t> causes;
  for (const Graph& job : jobs) {
    const PartEstimate estimate = image.estimate(job);
    for (const auto& [cause, cycles] : estimate.cycles) {
      causes[cause] += cycles;
      rank.cycles += cycles;
    }
    rank.weight_bytes += estimate.weight_bytes;
  }
  const double overlay_seconds = static_cast<double>(rank.cycles) / image.info().clock_hz;
  rank.seconds = overlay_seconds + rank.host_seconds;
  rank.bound = overlay_seconds <= rank.host_seconds
                   ? "host"
                   : std::ranges::max_element(causes, {}, [](const auto& cause) { return cause.second; })->first;
}

Body prepared_graph(const Model& model, const Target& target) {
  Graph graph = prepare_graph(model.graph(), target).graph;
  expose_variables(graph);
  return std::make_shared<const Graph>(std::move(graph));
}

Target first_target(std::string_view device, const CompileOptions& options) {
  DeviceRegistry registry;
  return select_devices(registry, device, options).targets.front();
}

}  // namespace

struct Workload::State {
  State(const Model& model, Target devices)
      : target(std::move(devices)), graph(prepared_graph(model, target)), scans(*graph) {
    const std::vector<SampleInputs>& samples = target.members.front().options.samples;
    if (samples.empty()) return;
    for (const GraphPort& port : graph->inputs()) {
      std::optional<TensorInfo>& info = inputs.emplace_back();
      for (const auto& [name, tensor] : samples.front()) {
        if (std::ranges::count(port.names, name) != 0) info = {port.value.type(), to_partial(tensor.shape())};
      }
    }
  }

  Target target;
  Body graph;
  Scans scans;
  std::vector<std::optional<TensorInfo>> inputs;
};

Workload::Workload(const Model& model, std::string_view device, const CompileOptions& options)
    : Workload(model, first_target(device, options)) {}

Workload::Workload(const Model& model, const Target& target) : state_(std::make_shared<State>(model, target)) {}

ImageRank Workload::rank(const std::shared_ptr<const OverlayImage>& image, double seconds_to_beat) const {
  const OverlayImage::Info info = image->info();
  ImageRank rank{.image = info.name, .format = info.format};
  Target target = state_->target;
  for (Target::Member& member : target.members) {
    if (member.device->images() != nullptr) member.image = image;
  }
  try {
    const Scans::InUse scans(state_->scans);
    const Placement placement(state_->graph, target);
    placement.require_support(target);
    Division division(target);
    division.add(cut_into_parts(placement), state_->inputs);

    const double macs = division.overlay_macs + division.host_macs;
    rank.share = macs > 0 ? division.overlay_macs / macs : division.jobs.empty() ? 0 : 1;
    rank.host_seconds = division.host_seconds;
    const double least = rank.host_seconds + division.overlay_macs / (info.most_macs_per_cycle * info.clock_hz);
    if (least < seconds_to_beat) {
      add_estimates(*image, division.jobs, rank);
    } else {
      rank.fault = fmt::format("it takes at least {:.3g} ms", 1e3 * least);
    }
  } catch (const Error& error) {
    rank.fault = error.what();
  }
  return rank;
}

}  // namespace tercet
