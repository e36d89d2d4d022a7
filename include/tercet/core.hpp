#pragma once

#include <filesystem>
#include <span>
#include <string_view>
#include <vector>

#include "tercet/compiled_model.hpp"
#include "tercet/device_info.hpp"
#include "tercet/image_rank.hpp"
#include "tercet/model.hpp"

namespace tercet {

/// Such as "0.1.0".
std::string_view version();

class Device;
class DeviceRegistry;

/// Reads models and compiles them for devices. Safe to share between threads. Plugins and importers are loaded
/// from the `tercet` folder beside the library, when a call first needs them.
class Core {
 public:
  Core();

  /// Reads a model of any format. Weights in a file of their own are looked for beside it.
  Model read_model(const std::filesystem::path& path, const ReadOptions& options = {}) const;
  Model read_model(const std::filesystem::path& path, const std::filesystem::path& weights,
                   const ReadOptions& options = {}) const;
  /// Reads the bytes of a model file, and of its weights file if it has one. Keeps no reference to either.
  Model read_model_from_memory(std::span<const std::byte> model, std::span<const std::byte> weights = {},
                               const ReadOptions& options = {}) const;

  /// Device names ignore letter case. "HETERO:a,b" gives each layer to the first of these devices that can run it.
  /// "MULTI:a,b" spreads requests over them. "AUTO" takes a GPU where the model gains from it, and else the CPU.
  CompiledModel compile_model(const Model& model, std::string_view device = "CPU",
                              const CompileOptions& options = {}) const;
  /// Frees each of the model's weights once it is packed, unless a copy of the model has it.
  CompiledModel compile_model(Model&& model, std::string_view device = "CPU", const CompileOptions& options = {}) const;
  /// Takes an exported model too. With a warm `cache_dir`, the file is only checked, and not read as a model.
  CompiledModel compile_model(const std::filesystem::path& path, std::string_view device = "CPU",
                              const CompileOptions& options = {}) const;
  std::vector<LayerPlacement> query_model(const Model& model, std::string_view device,
                                          const CompileOptions& options = {}) const;
  /// How the model would do on each image of the FPGA in `device`, fastest first. With `options.samples`, it is also
  /// run on each, for the error.
  std::vector<ImageRank> rank_images(const Model& model, std::string_view device = "HETERO:FPGA,CPU",
                                     const CompileOptions& options = {}) const;

  /// Compiles, and writes one file with what that made and with the model's IR.
  void export_model(const Model& model, const std::filesystem::path& path, std::string_view device = "CPU",
                    const CompileOptions& options = {}) const;
  /// Loads an exported model, for the device and options that it was exported with; `compile_model` takes the file
  /// for any others. What does not suit this processor or this build of Tercet is compiled again.
  CompiledModel import_model(const std::filesystem::path& path) const;

  /// Adds a device of the application's own (see `tercet/plugin/device.hpp`), under the name in its `info`.
  void add_device(std::shared_ptr<const Device> device);
  /// Loads every plugin to ask it.
  std::vector<DeviceInfo> devices() const;

 private:
  std::shared_ptr<DeviceRegistry> devices_;
};

}  // namespace tercet
