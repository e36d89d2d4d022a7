#include "tercet/plugin/device.hpp"

#include <dlfcn.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <iterator>
#include <map>
#include <mutex>
#include <sstream>

#include "plugins/fpga_dla/board/addresses.hpp"
#include "plugins/fpga_dla/board/board_driver.hpp"
#include "plugins/fpga_dla/compiler/compiler.hpp"
#include "plugins/fpga_dla/emulator/emulator_driver.hpp"
#include "plugins/fpga_dla/images/images.hpp"
#include "plugins/fpga_dla/runtime/executable.hpp"
#include "plugins/fpga_dla/verilated/rtl_driver.hpp"

namespace tercet::fpga {
namespace {

/// The plugin is in lib/tercet, and core loads it by its absolute path.
std::filesystem::path installation() {
  Dl_info plugin{};
  dladdr(reinterpret_cast<void*>(&installation), &plugin);
  std::error_code ignored;
  return std::filesystem::weakly_canonical(std::filesystem::path(plugin.dli_fname).parent_path() / "../..", ignored);
}

struct BackEnd {
  std::string name;
  std::string description;
  std::string cycles_from;
  std::function<std::unique_ptr<Driver>(const Architecture&)> make_driver;
  std::string default_image = "large_fp16";
  /// In place of the image's, unless 0.
  double clock_mhz = 0;
};

class FpgaDevice final : public Device {
 public:
  explicit FpgaDevice(BackEnd back_end) : back_end_(std::move(back_end)) {}

  DeviceInfo info() const override {
    return {.name = back_end_.name, .description = back_end_.description, .has_own_memory = true};
  }

  std::string refusal(const Node& node, const Readers& readers, const CompileOptions& options) const override {
    return fpga::refusal(architecture_of(options), node, readers);
  }

  int preferred_streams(Hint /*hint*/, int /*threads*/) const override { return 1; }

  std::unique_ptr<Executable> compile(const Graph& graph, const CompileOptions& options,
                                      Store& /*store*/) const override {
    const Architecture architecture = architecture_of(options);
    return make_executable({architecture, accelerator_of(architecture), back_end_.cycles_from}, graph, options);
  }

 private:
  Architecture architecture_of(const CompileOptions& options) const {
    const std::string& image = options.image.empty() ? back_end_.default_image : options.image;
    Architecture architecture = read_architecture(find_image(installation(), image));
    if (back_end_.clock_mhz != 0) architecture.clock_mhz = back_end_.clock_mhz;
    return architecture;
  }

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

/// Those that the user lists, with commas or spaces between them. No other address is ever tried.
std::vector<std::string> board_addresses() {
  const char* const variable = std::getenv("TERCET_FPGA_BOARDS");
  std::string list = variable != nullptr ? variable : "";
  std::ranges::replace(list, ',', ' ');
  std::istringstream words(list);
  return {std::istream_iterator<std::string>(words), {}};
}

/// The first is what a bare "FPGA" means.
std::vector<std::shared_ptr<const Device>> find_devices() {
  std::vector<std::shared_ptr<const Device>> devices;
  const auto add = [&](BackEnd back_end) { devices.push_back(std::make_shared<FpgaDevice>(std::move(back_end))); };
  for (const std::string& address : board_addresses()) {
    add({fmt::format("FPGA.{}", devices.size()), "the overlay on the board at " + address, "board",
         [address](const Architecture& architecture) { return make_board_driver(architecture, address); }, "small_fp16",
         board_clock_hz / 1e6});
  }
  const std::string images = fmt::format("; images: {}", fmt::join(image_names(installation()), ", "));
  add({"FPGA.emulator", "the overlay, bit for bit in software" + images, "model", make_emulator_driver});
  add({"FPGA.rtl", "the overlay's RTL under Verilator, built on first use; slow" + images, "rtl",
       [](const Architecture& architecture) { return make_rtl_driver(architecture); }});
  return devices;
}

}  // namespace
}  // namespace tercet::fpga

TERCET_MODULE_EXPORT const tercet::DeviceModule tercet_device{.devices = tercet::fpga::find_devices};
