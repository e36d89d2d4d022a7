#include "tercet/plugin/device.hpp"

#include <hwy/timer.h>

#include <array>

#include "plugins/cpu/executable.hpp"
#include "plugins/cpu/layers/onednn.hpp"
#include "plugins/cpu/machine_model.hpp"

namespace tercet::cpu {
namespace {

std::string describe_processor() {
  std::array<char, 100> brand{};
  std::string name = hwy::platform::GetCpuString(brand.data()) ? brand.data() : "processor";
  name.erase(name.find_last_not_of(' ') + 1);
  return name + ", " + vector_unit().name;
}

std::vector<Precision> precisions() {
  if (has_bf16()) return {Precision::f32, Precision::bfp16, Precision::bf16};
  return {Precision::f32, Precision::bfp16};
}

class CpuDevice final : public Device {
 public:
  DeviceInfo info() const override { return info_; }

  /// An op without a kernel of this plugin's runs on its reference kernel.
  std::string refusal(const Node& /*node*/, const Readers& /*readers*/,
                      const CompileOptions& /*options*/) const override {
    return {};
  }

  int preferred_streams(Hint hint, int threads) const override { return hint == Hint::throughput ? threads : 1; }

  std::unique_ptr<Executable> compile(const Graph& graph, const CompileOptions& options, Store& store) const override {
    return make_executable(graph, options, store);
  }

  std::string signature(const CompileOptions& /*options*/) const override {
    return info_.description + (pairing_pays() ? ", pairing" : "");
  }

 private:
  DeviceInfo info_{"CPU", describe_processor(), precisions()};
};

std::vector<std::shared_ptr<const Device>> find_devices() { return {std::make_shared<CpuDevice>()}; }

}  // namespace
}  // namespace tercet::cpu

TERCET_MODULE_EXPORT const tercet::DeviceModule tercet_device{.devices = tercet::cpu::find_devices};
