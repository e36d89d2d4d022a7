#pragma once

#include <map>
#include <mutex>

#include "tercet/plugin/device.hpp"

namespace tercet {

/// Devices by name. A plugin is loaded when one of its devices is first asked for.
class DeviceRegistry {
 public:
  /// "GPU.1" names a device of the plugin "gpu", and "GPU" its first. Throws, listing the devices, if there is none.
  std::shared_ptr<const Device> find(std::string_view name);
  /// A plugin that fails is listed with its fault.
  std::vector<DeviceInfo> list();
  /// Those of the plugin "gpu" and of the application. A plugin that fails has none.
  std::vector<std::shared_ptr<const Device>> real_gpus();
  /// A device named "GPU.1" hides the plugin "gpu", unless that is loaded already.
  void add(std::shared_ptr<const Device> device);

 private:
  /// Sorted, but for REFERENCE, which is last.
  std::vector<std::string> family_names();
  std::vector<std::shared_ptr<const Device>> devices_of(const std::string& family);

  std::mutex mutex_;
  std::map<std::string, std::vector<std::shared_ptr<const Device>>> families_;
};

}  // namespace tercet
