#include "plugins/fpga_dla/emulator/emulator_driver.hpp"

#include <algorithm>
#include <array>
#include <deque>
#include <utility>

#include "plugins/fpga_dla/emulator/engines.hpp"
#include "plugins/fpga_dla/timing/cycle_model.hpp"

namespace tercet::fpga {
namespace {

/// Never more than the instruction takes. Unlike the cycle model, it is quick and in range for any field values.
double least_cycles(const Architecture& architecture, const Instruction& instruction) {
  const Load& load = instruction.load;
  if (!instruction.is_compute) return static_cast<double>(load.planes * load.rows * load.words);
  const Compute& compute = instruction.compute;
  return static_cast<double>(compute.blocks * compute.images) * static_cast<double>(compute.height * compute.width) *
         std::max(1.0, static_cast<double>(compute.steps()) / architecture.tile_slots);
}

struct Job {
  JobAddresses addresses;
  /// Those that have run, and the words that each moved.
  std::vector<Instruction> instructions{};
  std::vector<std::int64_t> bus_words{};
  /// The sum of `least_cycles` over each engine's.
  std::array<double, 2> least_busy{};
  /// When each ends, once all have run.
  std::vector<std::int64_t> finish{};
  /// Since it began.
  double cycles = 0;
};

struct LayerCounts {
  std::uint32_t cycles = 0;
  std::uint32_t words_read = 0;
  std::uint32_t words_written = 0;
};

/// What a reset clears.
struct Registers {
  std::uint32_t flags = 0;
  std::uint32_t job_program = 0;
  std::uint32_t job_data = 0;
  std::uint32_t jobs_done = 0;
  LayerCounts latest_job;
  std::uint32_t overflow_instruction = 0;
  std::uint32_t layer_select = 0;
};

class EmulatorDriver final : public Driver {
 public:
  explicit EmulatorDriver(const Architecture& architecture)
      : architecture_(architecture),
        hash_(architecture.hash()),
        memory_(architecture.memory_bytes()),
        engines_(architecture, memory_),
        layers_(architecture.counted_layers) {}

  std::uint32_t read_register(Register name) override {
    switch (name) {
      case Register::architecture: return hash_;
      case Register::status:
        return registers_.flags | (jobs_.empty() ? 0 : mask(Status::busy)) |
               (is_queue_full() ? mask(Status::queue_full) : 0);
      case Register::job_program: return registers_.job_program;
      case Register::job_data: return registers_.job_data;
      case Register::jobs_done: return registers_.jobs_done;
      case Register::job_cycles: return registers_.latest_job.cycles;
      case Register::job_words_read: return registers_.latest_job.words_read;
      case Register::job_words_written: return registers_.latest_job.words_written;
      case Register::overflow_instruction: return registers_.overflow_instruction;
      case Register::layer_select: return registers_.layer_select;
      case Register::layer_cycles: return layer(registers_.layer_select).cycles;
      case Register::layer_words_read: return layer(registers_.layer_select).words_read;
      case Register::layer_words_written: return layer(registers_.layer_select).words_written;
      default: return 0;
    }
  }

  void write_register(Register name, std::uint32_t value) override {
    switch (name) {
      case Register::status: registers_.flags &= ~value; break;
      case Register::job_program: registers_.job_program = value; break;
      case Register::job_data: registers_.job_data = value; break;
      case Register::job_submit: submit(value); break;
      case Register::layer_select: registers_.layer_select = value % layers_.size(); break;
      case Register::layer_clear: layer(registers_.layer_select) = {}; break;
      default: break;
    }
  }

  void write_memory(std::uint64_t address, std::span<const std::byte> bytes) override {
    std::ranges::copy(bytes, memory_.region(address, bytes.size()).begin());
  }

  void read_memory(std::uint64_t address, std::span<std::byte> bytes) override {
    std::ranges::copy(memory_.region(address, bytes.size()), bytes.begin());
  }

  bool wait_for_interrupt(std::uint64_t cycle_limit) override {
    if (!is_raised(Status::done) && !is_raised(Status::refused) && !jobs_.empty()) {
      Job& job = jobs_.front();
      job.cycles += static_cast<double>(cycle_limit);
      if (run_instructions(job) && end_if_due(job)) jobs_.pop_front();
    }
    return is_raised(Status::done) || is_raised(Status::refused);
  }

  void reset() override {
    jobs_.clear();
    registers_ = {};
    std::ranges::fill(layers_, LayerCounts{});
  }

 private:
  bool is_raised(Status flag) const { return (registers_.flags & mask(flag)) != 0; }
  void raise(Status flag) { registers_.flags |= mask(flag); }
  /// The running job has left the queue.
  bool is_queue_full() const { return jobs_.size() > job_queue_depth; }
  LayerCounts& layer(std::size_t number) { return layers_[number % layers_.size()]; }

  void submit(std::uint32_t hash) {
    if (hash != hash_ || is_queue_full()) {
      raise(Status::refused);
      return;
    }
    const std::uint32_t whole_words = ~(architecture_.bus_bytes - 1);
    jobs_.push_back({{registers_.job_program & whole_words, registers_.job_data & whole_words}});
  }

  /// Runs the instructions that could have ended by now. True once the last has run.
  bool run_instructions(Job& job) {
    const std::uint64_t size = instruction_words(architecture_) * architecture_.bus_bytes;
    while (job.instructions.empty() || !job.instructions.back().last) {
      const std::size_t index = job.instructions.size();
      const std::uint64_t address = job.addresses.program + index * size;
      if (!memory_.contains(address, size)) {
        raise(Status::bus_error);
        return false;
      }
      const Instruction instruction = decode(memory_.region(address, size));
      const double least_end = job.least_busy[instruction.is_compute] + least_cycles(architecture_, instruction);
      if (!is_well_formed(architecture_, instruction) || least_end > job.cycles) return false;

      const Outcome outcome = engines_.run(instruction, job.addresses);
      job.least_busy[instruction.is_compute] = least_end;
      job.instructions.push_back(instruction);
      job.bus_words.push_back(outcome.bus_words);
      if (outcome.bus_error) raise(Status::bus_error);
      if (outcome.overflow && !is_raised(Status::overflow)) {
        raise(Status::overflow);
        registers_.overflow_instruction = index;
      }
    }
    return true;
  }

  /// Counts a job whose instructions have all run, and raises the interrupt. False if its time is not up yet.
  bool end_if_due(Job& job) {
    if (job.finish.empty()) job.finish = finish_cycles(architecture_, job.instructions);
    const std::int64_t cycles = std::ranges::max(job.finish);
    if (static_cast<double>(cycles) > job.cycles) return false;

    LayerCounts& total = registers_.latest_job;
    total.cycles = cycles;
    total.words_read = job.instructions.size() * instruction_words(architecture_);
    total.words_written = 0;
    std::int64_t latest_compute_end = 0;
    for (std::size_t index = 0; index < job.instructions.size(); ++index) {
      LayerCounts& counts = layer(job.instructions[index].layer);
      if (job.instructions[index].is_compute) {
        counts.cycles += job.finish[index] - std::exchange(latest_compute_end, job.finish[index]);
        counts.words_written += job.bus_words[index];
        total.words_written += job.bus_words[index];
      } else {
        counts.words_read += job.bus_words[index];
        total.words_read += job.bus_words[index];
      }
    }
    ++registers_.jobs_done;
    raise(Status::done);
    return true;
  }

  Architecture architecture_;
  std::uint32_t hash_;
  DeviceMemory memory_;
  Engines engines_;
  Registers registers_;
  std::vector<LayerCounts> layers_;
  /// The first is running.
  std::deque<Job> jobs_;
};

}  // namespace

std::unique_ptr<Driver> make_emulator_driver(const Architecture& architecture) {
  return std::make_unique<EmulatorDriver>(architecture);
}

}  // namespace tercet::fpga
