#include "plugins/fpga_dla/compiler/scheduling/stream.hpp"

#include <algorithm>
#include <array>

#include "plugins/fpga_dla/timing/cycle_model.hpp"

namespace tercet::fpga {
namespace {

/// The most computes that a load is moved ahead of.
constexpr std::size_t lookahead = 32;

bool overlap(const Access& a, const Access& b) {
  return a.space == b.space && a.range.first < b.range.end() && b.range.first < a.range.end();
}

/// When instructions would start and end, roughly: it leaves out that the two engines share the bus.
class Clock {
 public:
  explicit Clock(const Architecture& architecture)
      : architecture_(architecture),
        fetch_(cost_of(architecture, Instruction{}).cycles + instruction_words(architecture) - 1) {}

  std::int64_t start_of(bool is_compute, bool wait) const {
    return std::max({start_ + fetch_, free_at_[is_compute], wait ? free_at_[!is_compute] : 0});
  }

  void run(const Instruction& instruction) {
    start_ = start_of(instruction.is_compute, instruction.wait);
    free_at_[instruction.is_compute] = start_ + cost_of(architecture_, instruction).cycles;
  }

 private:
  const Architecture& architecture_;
  std::int64_t fetch_;
  std::int64_t start_ = 0;
  std::array<std::int64_t, 2> free_at_{};
};

}  // namespace

void Stream::add_load(const Load& load, std::size_t pass, std::initializer_list<Access> conflicts) {
  const auto conflicts_with = [&](const PendingCompute& compute) {
    return std::ranges::find_first_of(compute.accesses, conflicts, overlap) != compute.accesses.end();
  };
  std::size_t before = computes_.size();
  while (before > 0 && computes_.size() - before < lookahead && !conflicts_with(computes_[before - 1])) --before;
  loads_.push_back({load, pass, before});
}

void Stream::add_compute(const Compute& compute, std::size_t pass, std::vector<Access> accesses) {
  computes_.push_back({compute, pass, loads_.size(), std::move(accesses)});
}

std::vector<Instruction> Stream::take_weight_loads() {
  std::vector<Instruction> job;
  for (const PendingLoad& pending : loads_) {
    if (pending.load.target != Target::features) job.push_back({.load = pending.load});
  }
  if (!job.empty()) job.back().last = true;
  loads_.clear();
  computes_.clear();
  return job;
}

void Stream::finish(Program& program) const {
  Clock clock(architecture_);
  // How many of each kind have started, and how many are sure to have ended by then.
  std::size_t loads = 0;
  std::size_t computes = 0;
  std::size_t loads_ended = 0;
  std::size_t computes_ended = 0;
  const auto emit = [&](Instruction instruction, std::size_t pass) {
    instruction.layer = static_cast<std::int64_t>(pass % architecture_.counted_layers);
    clock.run(instruction);
    if (instruction.wait || !instruction.is_compute) loads_ended = loads;
    if (instruction.wait || instruction.is_compute) computes_ended = computes;
    ++(instruction.is_compute ? computes : loads);
    program.instructions.push_back(instruction);
    program.pass_of_instruction.push_back(pass);
  };
  const auto emit_load = [&] {
    const PendingLoad& next = loads_[loads];
    emit({.wait = next.computes_before > computes_ended, .load = next.load}, next.pass);
  };

  for (const PendingCompute& next : computes_) {
    while (loads < next.loads_before) emit_load();
    const auto must_wait = [&] { return next.loads_before > loads_ended; };
    const std::int64_t ready = clock.start_of(true, must_wait());
    while (loads < loads_.size() && loads_[loads].computes_before <= computes_ended &&
           clock.start_of(false, false) <= ready) {
      emit_load();
    }
    emit({.is_compute = true, .wait = must_wait(), .compute = next.compute}, next.pass);
  }
  if (!program.instructions.empty()) program.instructions.back().last = true;
}

}  // namespace tercet::fpga
