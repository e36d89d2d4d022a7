#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <vector>

#include "plugins/fpga_dla/driver/driver.hpp"
#include "plugins/fpga_dla/runtime/host_format.hpp"
#include "plugins/fpga_dla/runtime/pass_counters.hpp"

namespace tercet::fpga {

struct Job {
  /// It has instructions.
  const std::shared_ptr<const Program>& program;
  std::span<const Transfer> inputs;
  std::span<Transfer> outputs;
  PassCounters& counters;
  const std::atomic<bool>& cancelled;
};

/// One overlay, for any number of models and one thread at a time. A program is uploaded for
/// its first job, and stays until it is destroyed or its memory is needed. Weights that stay on chip are loaded as a
/// part of that, and again, at the cost of the job that needs them, once other weights have taken their place.
class Accelerator {
 public:
  Accelerator(Architecture architecture, std::unique_ptr<Driver> driver);

  /// Throws if the job is refused, overflows, hangs or is cancelled, and leaves the overlay ready for the next.
  void run(const Job& job);

 private:
  /// A program's image, followed by the data of its jobs. In bytes.
  struct Resident {
    std::weak_ptr<const Program> program;
    std::int64_t address = 0;
    std::int64_t bytes = 0;
    std::uint64_t last_use = 0;
    bool has_run = false;
  };

  Resident& make_resident(const std::shared_ptr<const Program>& program);
  std::int64_t make_room(std::int64_t bytes);
  void read_features(std::int64_t address, std::span<Half> lanes);
  /// Gives what that cost, which is nothing if they were there.
  Cost put_weights_on_chip(const Job& job, std::int64_t program_address);
  void execute(const Job& job, std::int64_t program_address, std::int64_t data_address, std::int64_t expected_cycles);
  void check_status(const Program& program);

  Architecture architecture_;
  std::unique_ptr<Driver> driver_;
  /// In order of address.
  std::vector<Resident> residents_;
  std::uint64_t jobs_ = 0;
  /// That whose preload the caches hold.
  std::weak_ptr<const Program> on_chip_;
};

}  // namespace tercet::fpga
