#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <set>

#include "plugins/fpga_dla/runtime/accelerator.hpp"
#include "tercet/plugin/turns.hpp"

namespace tercet::fpga {

/// An overlay that a device can be made into.
struct Configuration {
  Architecture architecture;
  /// The driver does to the device what it takes, no later than when it is first acquired.
  std::function<std::unique_ptr<Driver>()> make_driver;
};

/// One device, shared by any number of models and threads. It is one overlay at a time, and runs one job at a time.
class Fabric {
 public:
  /// Throws what making the driver throws. Jobs go on meanwhile.
  void check(const Configuration& configuration);

  /// Waits for its turn. If the device is another overlay by then, it is reconfigured, and loses all that it held.
  /// Throws as `Accelerator::run` does.
  void run(const Configuration& configuration, const Job& job);

 private:
  std::mutex checking_;
  /// By architecture hash, like `hash_`.
  std::set<std::uint32_t> checked_;

  Turns turns_{1};
  std::optional<Accelerator> accelerator_;
  std::uint32_t hash_ = 0;
};

}  // namespace tercet::fpga
