#include "plugins/fpga_dla/runtime/accelerator.hpp"

#include <algorithm>
#include <chrono>

#include "tercet/plugin/fail.hpp"

namespace tercet::fpga {
namespace {

/// How often a request looks whether it is cancelled: while it waits for its turn, and while its job runs.
constexpr std::chrono::milliseconds turn_poll(5);
constexpr std::int64_t poll_cycles = 2048;

/// A job has hung after so many times the cycles that the model expects. That leaves room for a busy memory.
constexpr std::int64_t patience = 16;

}  // namespace

Accelerator::Accelerator(Architecture architecture, std::unique_ptr<Driver> driver)
    : architecture_(std::move(architecture)), driver_(std::move(driver)) {}

void Accelerator::run(const Job& job) {
  std::unique_lock lock(mutex_, std::defer_lock);
  while (!lock.try_lock_for(turn_poll)) {
    if (job.cancelled) throw Cancelled();
  }
  if (!driver_->acquire()) residents_.clear();
  const std::uint32_t hash = driver_->read_register(Register::architecture);
  if (job.program->architecture_hash != hash) {
    fail("the program was made for the architecture {:08x}, but the overlay's is {:08x}",
         job.program->architecture_hash, hash);
  }
  const std::int64_t program_address = make_resident(job.program);
  const std::int64_t data_address = program_address + job.program->image_words;
  for (const Transfer& input : job.inputs) write(data_address + input.address, input.lanes);
  try {
    execute(job, program_address, data_address);
  } catch (...) {
    driver_->reset();
    throw;
  }
  job.counters.read(*driver_);
  for (Transfer& output : job.outputs) {
    driver_->read_memory((data_address + output.address) * architecture_.word_bytes(),
                         std::as_writable_bytes(std::span(output.lanes)));
  }
}

std::int64_t Accelerator::make_resident(const std::shared_ptr<const Program>& program) {
  std::erase_if(residents_, [](const Resident& resident) { return resident.program.expired(); });
  auto found = std::ranges::find(residents_, program, [](const Resident& resident) { return resident.program.lock(); });
  if (found == residents_.end()) {
    const std::int64_t words = program->image_words + program->data_words;
    const std::int64_t address = make_room(words);
    for (const Segment& segment : program->image) write(address + segment.address, *segment.lanes);
    const auto next = std::ranges::upper_bound(residents_, address, {}, &Resident::address);
    found = residents_.insert(next, {program, address, words});
  }
  found->last_use = ++jobs_;
  return found->address;
}

std::int64_t Accelerator::make_room(std::int64_t words) {
  const auto memory_words = static_cast<std::int64_t>(architecture_.memory_bytes() / architecture_.word_bytes());
  if (words > memory_words) {
    fail("the model needs {} MB of the overlay's memory, and the image has {} MB",
         (words * architecture_.word_bytes() - 1) / (1 << 20) + 1, architecture_.memory_megabytes);
  }
  while (true) {
    std::int64_t address = 0;
    for (const Resident& resident : residents_) {
      if (address + words <= resident.address) return address;
      address = resident.address + resident.words;
    }
    if (address + words <= memory_words) return address;
    residents_.erase(std::ranges::min_element(residents_, {}, &Resident::last_use));
  }
}

void Accelerator::write(std::int64_t address, std::span<const std::uint16_t> lanes) {
  driver_->write_memory(address * architecture_.word_bytes(), std::as_bytes(lanes));
}

void Accelerator::execute(const Job& job, std::int64_t program_address, std::int64_t data_address) {
  job.counters.clear(*driver_);
  driver_->write_register(Register::job_program, program_address * architecture_.word_bytes());
  driver_->write_register(Register::job_data, data_address * architecture_.word_bytes());
  driver_->write_register(Register::job_submit, job.program->architecture_hash);
  const std::int64_t expected = job.counters.expected_cycles();
  for (std::int64_t waited = poll_cycles; !driver_->wait_for_interrupt(poll_cycles); waited += poll_cycles) {
    if (job.cancelled) throw Cancelled();
    if (waited > patience * expected) {
      fail("the overlay timed out: a job of {} cycles had not ended after {}, so the overlay was reset", expected,
           waited);
    }
  }
  check_status(*job.program);
  driver_->write_register(Register::status, mask(Status::done));
}

void Accelerator::check_status(const Program& program) {
  const std::uint32_t status = driver_->read_register(Register::status);
  if ((status & mask(Status::refused)) != 0) fail("the overlay refused the job");
  if ((status & mask(Status::bus_error)) != 0) fail("the overlay's memory reported a bus error");
  if ((status & mask(Status::overflow)) == 0) return;
  const std::uint32_t instruction = driver_->read_register(Register::overflow_instruction);
  const Layers& layers = program.passes[program.pass_of_instruction.at(instruction)].layers;
  fail("layer '{}'{}: a result overflows the overlay's FP16, which ends at 65,504", layers.front(),
       layers.size() > 1 ? " (fused with the layers up to '" + layers.back() + "')" : "");
}

}  // namespace tercet::fpga
