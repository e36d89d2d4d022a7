#include "core/loading/automatic.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/runtime/round_figures.hpp"
#include "core/runtime/subgraph.hpp"

namespace tercet {
namespace {

constexpr double gpu_share_of_peak = 0.3;
constexpr double gpu_round_trip_seconds = 80e-6;
constexpr double gpu_seconds_per_product = 10e-6;

/// One inference.
struct Work {
  double macs = 0;
  double products = 0;
  double weight_bytes = 0;
  double port_bytes = 0;
};

double bytes_of(const Port& port) {
  double bytes = size_of(port.type);
  for (std::size_t axis = 0; axis < port.shape.size(); ++axis) {
    bytes *= port.shape[axis].known() ? port.shape[axis].value() : axis == 0 ? 1 : assumed_size;
  }
  return bytes;
}

Work measure(const Model& model) {
  Work work;
  for (const Node* node : working_nodes(model.graph())) {
    if (!node->op->macs) continue;
    const double weights = element_count(node->inputs[1].shape()).value_or(0);
    // A weight in a layer of unknown size counts as used so often.
    work.macs += node->macs().known() ? node->macs().value() : weights * assumed_size;
    work.products += 1;
    work.weight_bytes += weights * sizeof(float);
  }
  for (const Port& port : model.inputs()) work.port_bytes += bytes_of(port);
  for (const Port& port : model.outputs()) work.port_bytes += bytes_of(port);
  return work;
}

double seconds_on(const Target& target, const Work& work) {
  const auto& [device, info, options, image] = target.members.front();
  if (!info.is_real_gpu) {
    return std::max(2 * work.macs / (processor_gflops_per_thread * options.threads),
                    work.weight_bytes / processor_gigabytes_per_second) /
           1e9;
  }
  const double arithmetic = info.peak_gflops > 0 ? 2 * work.macs / (gpu_share_of_peak * info.peak_gflops * 1e9) : 0;
  return gpu_round_trip_seconds + work.products * gpu_seconds_per_product +
         work.port_bytes / (bus_gigabytes_per_second * 1e9) + arithmetic;
}

bool is_real_gpu(const Target& target) { return target.members.front().info.is_real_gpu; }

}  // namespace

std::string choose_automatically(const std::vector<Target>& candidates, const std::function<const Model&()>& model,
                                 const std::function<void(const Target&)>& attempt) {
  const auto processor =
      std::ranges::find_if(candidates, [](const Target& target) { return !target.members[0].info.has_own_memory; });
  const Target& fallback = processor != candidates.end() ? *processor : candidates.back();
  std::vector<const Target*> gpus;
  for (const Target& target : candidates) {
    if (is_real_gpu(target) && &target != &fallback) gpus.push_back(&target);
  }

  std::string reason = is_real_gpu(fallback) ? "it is the only device that can be used" : "there is no real GPU";
  const Work work = gpus.empty() ? Work() : measure(model());
  std::ranges::stable_sort(gpus, {}, [&](const Target* gpu) { return seconds_on(*gpu, work); });
  for (const Target* gpu : gpus) {
    reason = gpu == gpus.front() ? "" : reason + "; ";
    const std::string estimate =
        fmt::format("an inference should take {:.3g} ms on {} and {:.3g} ms on {}", 1e3 * seconds_on(*gpu, work),
                    gpu->name, 1e3 * seconds_on(fallback, work), fallback.name);
    if (seconds_on(*gpu, work) >= seconds_on(fallback, work)) {
      reason += estimate;
      break;
    }
    try {
      Target alone = *gpu;
      alone.must_run_all = true;
      attempt(alone);
      return reason + estimate;
    } catch (const Error& error) {
      reason += fmt::format("{} cannot take it: {}", gpu->name, error.what());
    }
  }
  attempt(fallback);
  return reason;
}

}  // namespace tercet
