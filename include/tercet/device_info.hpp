#pragma once

#include <string>
#include <vector>

#include "tercet/options.hpp"

namespace tercet {

struct DeviceInfo {
  /// What `compile_model` takes, such as "CPU".
  std::string name;
  /// The hardware, in words.
  std::string description;
  std::vector<Precision> precisions;
  /// Why the device cannot be used, such as a plugin that does not load; empty if it can.
  std::string fault{};
};

/// Where a layer of the optimised model would run.
struct LayerPlacement {
  /// The source model's layers that it stands for; never empty.
  std::vector<std::string> layers;
  std::string op;
  /// Empty if the device cannot run it.
  std::string device;
  /// Why it cannot; otherwise empty.
  std::string reason;
};

}  // namespace tercet
