#include "tercet/plugin/device.hpp"

#include <fmt/ranges.h>

#include <functional>
#include <map>
#include <mutex>

#include "plugins/fpga_dla/compiler/compiler.hpp"
#include "plugins/fpga_dla/emulator/emulator_driver.hpp"
#include "plugins/fpga_dla/plugin/images.hpp"
#include "plugins/fpga_dla/runtime/executable.hpp"
#include "plugins/fpga_dla/verilated/rtl_driver.hpp"

namespace tercet::fpga {
namespace {

struct BackEnd {
  std::string name;
  std::string description;
  std::string cycles_from;
  std::function<std::unique_ptr<Driver>(const Architecture&)> make_driver;
};

class FpgaDevice final : public Device {
 public:
  explicit FpgaDevice(BackEnd back_end) : back_end_(std::move(back_end)) {}

  DeviceInfo info() const override {
    return {.name = back_end_.name,
            .description = fmt::format("{}; images: {}", back_end_.description, fmt::join(image_names(), ", ")),
            .has_own_memory = true};
  }

  std::string refusal(const Node& node, const Readers& readers, const CompileOptions& options) const override {
    return fpga::refusal(find_image(options.image), node, readers);
  }

  int preferred_streams(Hint /*hint*/, int /*threads*/) const override { return 1; }

  std::unique_ptr<Executable> compile(const Graph& graph, const CompileOptions& options,
                                      Store& /*store*/) const override {
    const Architecture architecture = find_image(options.image);
    return make_executable({architecture, accelerator_of(architecture), back_end_.cycles_from}, graph, options);
  }

 private:
  /// Models that are compiled for one architecture share one overlay.
  std::shared_ptr<Accelerator> accelerator_of(const Architecture& architecture) const {
    const std::scoped_lock lock(mutex_);
    std::weak_ptr<Accelerator>& known = accelerators_[architecture.hash()];
    std::shared_ptr<Accelerator> accelerator = known.lock();
    if (!accelerator)
      known = accelerator = std::make_shared<Accelerator>(architecture, back_end_.make_driver(architecture));
    return accelerator;
  }

  BackEnd back_end_;
  mutable std::mutex mutex_;
  mutable std::map<std::uint32_t, std::weak_ptr<Accelerator>> accelerators_;
};

/// The first is what a bare "FPGA" means.
std::vector<std::shared_ptr<const Device>> find_devices() {
  const BackEnd emulator{"FPGA.emulator", "the overlay, bit for bit in software", "model", make_emulator_driver};
  const BackEnd rtl{"FPGA.rtl", "the overlay's RTL under Verilator, built on first use; slow", "rtl",
                    [](const Architecture& architecture) { return make_rtl_driver(architecture); }};
  return {std::make_shared<FpgaDevice>(emulator), std::make_shared<FpgaDevice>(rtl)};
}

}  // namespace
}  // namespace tercet::fpga

TERCET_MODULE_EXPORT const tercet::DeviceModule tercet_device{.devices = tercet::fpga::find_devices};
