#include "plugins/fpga_dla/runtime/pass_counters.hpp"

#include <algorithm>

namespace tercet::fpga {
namespace {

/// The count nearest to `expected` whose low 32 bits are `reading`.
std::int64_t unwrapped(std::uint32_t reading, std::int64_t expected) {
  return std::max<std::int64_t>(reading, expected + static_cast<std::int32_t>(reading - expected));
}

}  // namespace

PassCounters::PassCounters(const Architecture& architecture, const Program& program)
    : counters_(std::min<std::size_t>(architecture.counted_layers, program.passes.size())),
      expected_(program.passes.size()),
      fetched_words_(program.passes.size()),
      weight_bytes_(program.passes.size()),
      counts_(program.passes.size()) {
  for (std::size_t index = 0; index < program.instructions.size(); ++index) {
    const std::size_t pass = program.pass_of_instruction[index];
    const Cost cost = cost_of(architecture, program.instructions[index]);
    if (program.instructions[index].is_compute) expected_[pass].cycles += cost.cycles;
    expected_[pass].bus_words += cost.bus_words;
    fetched_words_[pass] += instruction_words(architecture);
    weight_bytes_[pass] += weight_bytes_of(architecture, program.instructions[index]);
  }
  for (const Instruction& load : program.preload) preloaded_weight_bytes_ += weight_bytes_of(architecture, load);
  for (const std::int64_t end : finish_cycles(architecture, program.instructions)) {
    expected_cycles_ = std::max(expected_cycles_, end);
  }
}

void PassCounters::clear(Driver& driver) const {
  for (std::size_t counter = 0; counter < counters_; ++counter) {
    driver.write_register(Register::layer_select, counter);
    driver.write_register(Register::layer_clear, 1);
  }
}

void PassCounters::read(Driver& driver, const Cost& reloading) {
  for (std::size_t counter = 0; counter < counters_; ++counter) {
    driver.write_register(Register::layer_select, counter);
    share(counter, &Cost::cycles, driver.read_register(Register::layer_cycles));
    share(counter, &Cost::bus_words,
          driver.read_register(Register::layer_words_read) + driver.read_register(Register::layer_words_written));
  }
  std::int64_t uncounted = unwrapped(driver.read_register(Register::job_cycles), expected_cycles_);
  for (std::size_t pass = 0; pass < counts_.size(); ++pass) {
    uncounted -= counts_[pass].cycles;
    counts_[pass].bus_words += fetched_words_[pass];
  }
  // From the end of the last compute to the interrupt.
  counts_.back().cycles += uncounted;
  counts_.front().cycles += reloading.cycles;
  counts_.front().bus_words += reloading.bus_words;
  has_reloaded_ = reloading.cycles > 0;
}

void PassCounters::share(std::size_t counter, std::int64_t Cost::* field, std::uint32_t reading) {
  std::int64_t expected = 0;
  for (std::size_t pass = counter; pass < counts_.size(); pass += counters_) expected += expected_[pass].*field;
  std::int64_t left = unwrapped(reading, expected);
  for (std::size_t pass = counter; pass < counts_.size(); pass += counters_) {
    const std::int64_t own = expected_[pass].*field;
    const double part = own == expected ? 1 : static_cast<double>(own) / static_cast<double>(expected);
    counts_[pass].*field = static_cast<std::int64_t>(part * static_cast<double>(left));
    left -= counts_[pass].*field;
    expected -= own;
  }
}

}  // namespace tercet::fpga
