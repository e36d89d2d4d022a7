#pragma once

#include <cstdint>
#include <vector>

#include "plugins/fpga_dla/compiler/program.hpp"
#include "plugins/fpga_dla/driver/driver.hpp"
#include "plugins/fpga_dla/timing/cycle_model.hpp"

namespace tercet::fpga {

/// Shares a job's cycles and bus words out among its passes, so that they add up to the job's own counters.
/// The cycle model says how often a 32-bit counter has wrapped, and how to divide one that several passes share.
class PassCounters {
 public:
  PassCounters(const Architecture& architecture, const Program& program);

  /// Of the whole job, by the cycle model.
  std::int64_t expected_cycles() const { return expected_cycles_; }

  /// For before a job, and after it. `reloading` is what its preload took, which is booked to the first pass.
  void clear(Driver& driver) const;
  void read(Driver& driver, const Cost& reloading = {});

  /// By pass, of the latest job that was read.
  const std::vector<Cost>& counts() const { return counts_; }
  /// The filters that a pass read from memory, likewise.
  std::int64_t weight_bytes(std::size_t pass) const {
    return weight_bytes_[pass] + (pass == 0 && has_reloaded_ ? preloaded_weight_bytes_ : 0);
  }

 private:
  void share(std::size_t counter, std::int64_t Cost::* field, std::uint32_t reading);

  std::size_t counters_;
  std::int64_t expected_cycles_ = 0;
  /// By pass: what its instructions cost on their own, and the words that fetching them takes.
  std::vector<Cost> expected_;
  std::vector<std::int64_t> fetched_words_;
  std::vector<std::int64_t> weight_bytes_;
  std::int64_t preloaded_weight_bytes_ = 0;
  bool has_reloaded_ = false;
  std::vector<Cost> counts_;
};

}  // namespace tercet::fpga
