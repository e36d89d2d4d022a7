#include "plugins/fpga_dla/compiler/estimate.hpp"

#include <algorithm>

#include "plugins/fpga_dla/compiler/compiler.hpp"
#include "plugins/fpga_dla/compiler/lowering/lowering.hpp"
#include "plugins/fpga_dla/compiler/scheduling/schedule.hpp"
#include "plugins/fpga_dla/timing/cycle_model.hpp"

namespace tercet::fpga {
namespace {

std::string cause_of(const Compute& compute) {
  return compute.mode == Mode::maximum ? "crossbar" : compute.mode == Mode::depthwise ? "depthwise" : "array";
}

class ModelledImage final : public OverlayImage {
 public:
  explicit ModelledImage(Architecture architecture) : architecture_(std::move(architecture)) {}

  Info info() const override {
    // Winograd does twice the source model's work with each product.
    const double gain = architecture_.has_winograd() ? 2 : 1;
    return {.name = architecture_.name,
            .format = architecture_.format(),
            .signature = std::to_string(architecture_.hash()),
            .is_narrow = architecture_.is_narrow() || architecture_.is_binary(),
            .clock_hz = 1e6 * architecture_.clock_mhz,
            .most_macs_per_cycle = gain * architecture_.multipliers()};
  }

  std::string refusal(const Node& node, const Readers& readers) const override {
    return fpga::refusal(architecture_, node, readers);
  }

  double resident_share(const Node& node) const override { return fpga::resident_share(architecture_, node); }

  /// Whatever time the computes do not fill, they spend waiting for memory.
  PartEstimate estimate(const Graph& graph) const override {
    WeightPacker packer(architecture_, WeightPacker::Work::count);
    const Program program = schedule(architecture_, lower(architecture_, graph), packer);
    if (program.instructions.empty()) return {};
    PartEstimate estimate;
    std::int64_t unexplained = std::ranges::max(finish_cycles(architecture_, program.instructions));
    for (const Instruction& instruction : program.instructions) {
      estimate.weight_bytes += weight_bytes_of(architecture_, instruction);
      if (!instruction.is_compute) continue;
      const std::int64_t cycles = std::min(unexplained, cost_of(architecture_, instruction).cycles);
      estimate.cycles[cause_of(instruction.compute)] += cycles;
      unexplained -= cycles;
    }
    estimate.cycles["memory"] = unexplained;
    return estimate;
  }

 private:
  Architecture architecture_;
};

}  // namespace

std::shared_ptr<const OverlayImage> model_image(const Architecture& architecture) {
  return std::make_shared<ModelledImage>(architecture);
}

}  // namespace tercet::fpga
