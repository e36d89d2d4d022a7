#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tercet/plugin/device.hpp"
#include "tercet/plugin/image_family.hpp"

namespace tercet {

class DeviceRegistry;

/// What a model is compiled for: one device, or HETERO's devices in their order of priority.
struct Target {
  struct Member {
    std::shared_ptr<const Device> device;
    DeviceInfo info;
    /// With the streams and threads in force on this device.
    CompileOptions options;
    /// Null if the device takes no images, or none has been named or chosen yet.
    std::shared_ptr<const OverlayImage> image{};

    std::string refusal(const Node& node, const Readers& readers) const {
      return image ? image->refusal(node, readers) : device->refusal(node, readers, options);
    }
  };

  /// In full, such as "HETERO:CPU,REFERENCE".
  std::string name;
  std::vector<Member> members;
  /// Members by the names of layers.
  std::map<std::string, std::size_t> affinity;
  /// Whether a refused layer is an error even on a device that leaves such to core.
  bool must_run_all = false;
  /// In place of a member, for what core computes itself.
  static constexpr std::size_t host = SIZE_MAX;
};

/// What the name of a device stands for.
struct Selection {
  enum class Kind : std::uint8_t {
    named,     ///< One target.
    multi,     ///< Each target gets the whole model.
    automatic  ///< One of the targets is to be chosen.
  };

  Kind kind = Kind::named;
  std::vector<Target> targets{};
  /// What gives the outputs of the options' samples in f32; none without samples.
  std::optional<Target> reference{};

  /// The first device's.
  const CompileOptions& options() const { return targets.front().members.front().options; }
};

/// Throws on an unknown device, and on options that the devices do not have.
Selection select_devices(DeviceRegistry& registry, std::string_view name, const CompileOptions& options);

}  // namespace tercet
