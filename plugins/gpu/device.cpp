#include "plugins/gpu/executable.hpp"
#include "plugins/gpu/network.hpp"

namespace tercet::gpu {
namespace {

class GpuDevice final : public Device {
 public:
  GpuDevice(Card& card, std::string name) : card_(card), name_(std::move(name)) {}

  DeviceInfo info() const override {
    const CardFacts& facts = card_.facts();
    return {.name = name_,
            .description = facts.name + ", " + facts.driver + (facts.is_gpu ? "" : "; OpenCL without a GPU"),
            .precisions = {Precision::f32, Precision::f16},
            .has_own_memory = true,
            .is_real_gpu = facts.is_gpu,
            .peak_gflops = facts.peak_gflops()};
  }

  std::string refusal(const Node& node, const Readers& readers, const CompileOptions& /*options*/) const override {
    return refusal_of(node, readers);
  }

  bool leaves_rest_to_core() const override { return true; }
  bool wants_wide_products() const override { return true; }

  /// With a second queue, one request's copies overlap another's kernels, and small kernels run side by side.
  int preferred_streams(Hint hint, int /*threads*/) const override {
    return hint == Hint::latency ? 1 : card_.facts().is_gpu ? 4 : 2;
  }

  std::unique_ptr<Executable> compile(const Graph& graph, const CompileOptions& options, Store& store) const override {
    return make_executable(card_, graph, options, store);
  }

 private:
  Card& card_;
  std::string name_;
};

std::vector<std::shared_ptr<const Device>> find_devices() {
  std::vector<std::shared_ptr<const Device>> devices;
  for (Card* card : Card::all())
    devices.push_back(std::make_shared<GpuDevice>(*card, "GPU." + std::to_string(devices.size())));
  return devices;
}

}  // namespace
}  // namespace tercet::gpu

TERCET_MODULE_EXPORT const tercet::DeviceModule tercet_device{.devices = tercet::gpu::find_devices};
