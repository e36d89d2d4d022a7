#include "tercet/plugin/device.hpp"

#include <dlfcn.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <mutex>

#include "plugins/fpga_dla/board/addresses.hpp"
#include "plugins/fpga_dla/compiler/compiler.hpp"
#include "plugins/fpga_dla/compiler/estimate.hpp"
#include "plugins/fpga_dla/emulator/emulator_driver.hpp"
#include "plugins/fpga_dla/images/images.hpp"
#include "plugins/fpga_dla/plugin/boards.hpp"
#include "plugins/fpga_dla/runtime/executable.hpp"
#include "plugins/fpga_dla/verilated/rtl_driver.hpp"

namespace tercet::fpga {
namespace {

namespace fs = std::filesystem;

/// They take the boards' numbers where none is listed.
constexpr int numbered_emulators = 4;

/// The plugin is in lib/tercet, and core loads it by its absolute path.
fs::path installation() {
  Dl_info plugin{};
  dladdr(reinterpret_cast<void*>(&installation), &plugin);
  std::error_code ignored;
  return fs::weakly_canonical(fs::path(plugin.dli_fname).parent_path() / "../..", ignored);
}

struct BackEnd {
  std::string name;
  std::string description;
  std::string cycles_from;
  /// Also takes the image's folder.
  std::function<std::unique_ptr<Driver>(const Architecture&, const fs::path&)> make_driver;
  bool is_board = false;
};

class FpgaDevice final : public Device, public ImageFamily {
 public:
  explicit FpgaDevice(BackEnd back_end) : back_end_(std::move(back_end)) {}

  DeviceInfo info() const override {
    return {.name = back_end_.name, .description = back_end_.description, .has_own_memory = true};
  }

  std::string refusal(const Node& node, const Readers& readers, const CompileOptions& options) const override {
    return find(options.image)->refusal(node, readers);
  }

  int preferred_streams(Hint /*hint*/, int /*threads*/) const override { return 1; }

  std::unique_ptr<Executable> compile(const Graph& graph, const CompileOptions& options,
                                      Store& /*store*/) const override {
    const fs::path folder = fs::absolute(folder_of(options.image));
    const Architecture architecture = architecture_in(folder);
    const Overlay overlay{
        {architecture, std::bind_front(back_end_.make_driver, architecture, folder)}, fabric(), back_end_.cycles_from};
    overlay.fabric->check(overlay.configuration);
    return make_executable(overlay, graph, options);
  }

  const ImageFamily* images() const override { return this; }

  OverlayImages offers() const override {
    OverlayImages images{find(usual_image())};
    for (const std::string& name : image_names(installation_)) {
      try {
        const fs::path folder = folder_of(name);
        if (name == usual_image() || (back_end_.is_board && !read_manifest(folder))) continue;
        images.push_back(model_image(architecture_in(folder)));
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a damaged image is reported to whoever names it.
      }
    }
    return images;
  }

  std::shared_ptr<const OverlayImage> find(const std::string& image) const override {
    return model_image(architecture_in(folder_of(image)));
  }

 private:
  std::string usual_image() const { return back_end_.is_board ? "small_fp16" : "large_fp16"; }

  fs::path folder_of(const std::string& image) const {
    return find_image(installation_, image.empty() ? usual_image() : image);
  }

  Architecture architecture_in(const fs::path& folder) const {
    Architecture architecture = read_architecture(folder);
    if (back_end_.is_board) architecture.clock_mhz = board_clock_hz / 1e6;
    return architecture;
  }

  /// The device is let go with the last model that was compiled for it.
  std::shared_ptr<Fabric> fabric() const {
    const std::scoped_lock lock(mutex_);
    std::shared_ptr<Fabric> fabric = fabric_.lock();
    if (!fabric) fabric_ = fabric = std::make_shared<Fabric>();
    return fabric;
  }

  BackEnd back_end_;
  fs::path installation_ = installation();
  mutable std::mutex mutex_;
  mutable std::weak_ptr<Fabric> fabric_;
};

/// The first is what a bare "FPGA" means.
std::vector<std::shared_ptr<const Device>> find_devices() {
  std::vector<std::shared_ptr<const Device>> devices;
  const auto add = [&](BackEnd back_end) { devices.push_back(std::make_shared<FpgaDevice>(std::move(back_end))); };
  const std::vector<Board> boards = listed_boards();
  for (const Board& board : boards) {
    add({fmt::format("FPGA.{}", devices.size()), "the overlay on the board at " + board.address, "board",
         std::bind_front(make_driver_for, board), true});
  }
  const auto emulate = [](const Architecture& architecture, const fs::path&) {
    return make_emulator_driver(architecture);
  };
  const std::string images = fmt::format("; images: {}", fmt::join(image_names(installation()), ", "));
  add({"FPGA.emulator", "the overlay, bit for bit in software" + images, "model", emulate});
  add({"FPGA.rtl", "the overlay's RTL under Verilator, built on first use; slow", "rtl",
       [](const Architecture& architecture, const fs::path&) { return make_rtl_driver(architecture); }});
  for (int number = 0; boards.empty() && number < numbered_emulators; ++number) {
    add({fmt::format("FPGA.{}", number), "a separate emulator, as TERCET_FPGA_BOARDS lists no board", "model",
         emulate});
  }
  return devices;
}

}  // namespace
}  // namespace tercet::fpga

TERCET_MODULE_EXPORT const tercet::DeviceModule tercet_device{.devices = tercet::fpga::find_devices};
