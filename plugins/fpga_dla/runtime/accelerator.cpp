#include "plugins/fpga_dla/runtime/accelerator.hpp"

#include <algorithm>
#include <utility>

#include "tercet/plugin/axes.hpp"
#include "tercet/plugin/fail.hpp"

namespace tercet::fpga {
namespace {

/// How often a request looks whether it is cancelled while its job runs.
constexpr std::int64_t poll_cycles = 2048;

/// A job has hung after so many times the cycles that the model expects. That leaves room for a busy memory.
constexpr std::int64_t patience = 16;

std::span<const std::byte> preloaded_bytes(const Architecture& architecture, const Program& program, const Load& load) {
  const std::int64_t address = program.preload_address + load.source * architecture.unit_bytes();
  const Segment& segment = *std::prev(std::ranges::upper_bound(program.image, address, {}, &Segment::address));
  return std::span(*segment.bytes)
      .subspan(address - segment.address, load.words * packing_of(architecture, load.target).bytes());
}

/// As the programs of one network have, for sequences of other lengths.
bool have_same_preload(const Architecture& architecture, const Program& a, const Program& b) {
  const auto is_same = [&](const Load& first, const Load& second) {
    if (first.target != second.target || first.destination != second.destination || first.words != second.words)
      return false;
    const std::span<const std::byte> own = preloaded_bytes(architecture, a, first);
    const std::span<const std::byte> other = preloaded_bytes(architecture, b, second);
    return own.data() == other.data() || std::ranges::equal(own, other);
  };
  return std::ranges::equal(a.preload, b.preload, is_same, &Instruction::load, &Instruction::load);
}

}  // namespace

Accelerator::Accelerator(Architecture architecture, std::unique_ptr<Driver> driver)
    : architecture_(std::move(architecture)), driver_(std::move(driver)) {}

void Accelerator::run(const Job& job) {
  if (!driver_->acquire()) {
    residents_.clear();
    on_chip_.reset();
  }
  const std::uint32_t hash = driver_->read_register(Register::architecture);
  if (job.program->architecture_hash != hash) {
    fail("the program was made for the architecture {:08x}, but the overlay's is {:08x}",
         job.program->architecture_hash, hash);
  }
  Resident& resident = make_resident(job.program);
  const std::int64_t program_address = resident.address;
  const std::int64_t data_address = program_address + job.program->image_bytes;
  for (const Transfer& input : job.inputs) {
    driver_->write_memory(data_address + input.address, pack_for_bus(architecture_, Target::features, input.lanes));
  }
  Cost reloading;
  try {
    reloading = put_weights_on_chip(job, program_address);
    job.counters.clear(*driver_);
    execute(job, program_address, data_address, job.counters.expected_cycles());
  } catch (...) {
    driver_->reset();
    throw;
  }
  job.counters.read(*driver_, std::exchange(resident.has_run, true) ? reloading : Cost{});
  for (Transfer& output : job.outputs) read_features(data_address + output.address, output.lanes);
}

Accelerator::Resident& Accelerator::make_resident(const std::shared_ptr<const Program>& program) {
  std::erase_if(residents_, [](const Resident& resident) { return resident.program.expired(); });
  auto found = std::ranges::find(residents_, program, [](const Resident& resident) { return resident.program.lock(); });
  if (found == residents_.end()) {
    const std::int64_t bytes = program->image_bytes + program->data_bytes;
    const std::int64_t address = make_room(bytes);
    for (const Segment& segment : program->image) driver_->write_memory(address + segment.address, *segment.bytes);
    const auto next = std::ranges::upper_bound(residents_, address, {}, &Resident::address);
    found = residents_.insert(next, {program, address, bytes});
  }
  found->last_use = ++jobs_;
  return *found;
}

std::int64_t Accelerator::make_room(std::int64_t bytes) {
  const auto memory_bytes = static_cast<std::int64_t>(architecture_.memory_bytes());
  if (bytes > memory_bytes) {
    fail("the model needs {} MB of the overlay's memory, and the image has {} MB", ceil_div(bytes, 1 << 20),
         memory_bytes >> 20);
  }
  while (true) {
    std::int64_t address = 0;
    for (const Resident& resident : residents_) {
      if (address + bytes <= resident.address) return address;
      address = resident.address + resident.bytes;
    }
    if (address + bytes <= memory_bytes) return address;
    residents_.erase(std::ranges::min_element(residents_, {}, &Resident::last_use));
  }
}

// An output need not begin or end with a bus word, as every transfer must.
void Accelerator::read_features(std::int64_t address, std::span<Half> lanes) {
  const Packing packing = packing_of(architecture_, Target::features);
  const std::int64_t skipped = address % architecture_.bus_bytes;
  Bytes bytes(round_up(skipped + std::ssize(lanes) / packing.lanes * packing.bytes(), architecture_.bus_bytes));
  driver_->read_memory(address - skipped, bytes);
  packing.unpack(std::span(bytes).subspan(skipped), lanes);
}

Cost Accelerator::put_weights_on_chip(const Job& job, std::int64_t program_address) {
  const std::shared_ptr<const Program> before = std::exchange(on_chip_, {}).lock();
  const Program& program = *job.program;
  if (program.preload.empty()) return {};
  Cost cost;
  if (!before || !have_same_preload(architecture_, *before, program)) {
    execute(job, program_address + program.preload_address, 0, finish_cycles(architecture_, program.preload).back());
    cost = {driver_->read_register(Register::job_cycles), driver_->read_register(Register::job_words_read)};
  }
  on_chip_ = job.program;
  return cost;
}

void Accelerator::execute(const Job& job, std::int64_t program_address, std::int64_t data_address,
                          std::int64_t expected_cycles) {
  driver_->write_register(Register::job_program, program_address);
  driver_->write_register(Register::job_data, data_address);
  driver_->write_register(Register::job_submit, job.program->architecture_hash);
  for (std::int64_t waited = poll_cycles; !driver_->wait_for_interrupt(poll_cycles); waited += poll_cycles) {
    if (job.cancelled) throw Cancelled();
    if (waited > patience * expected_cycles) {
      fail("the overlay timed out: a job of {} cycles had not ended after {}, so the overlay was reset",
           expected_cycles, waited);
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
  fail("layer '{}'{}: a result overflows {}", layers.front(),
       layers.size() > 1 ? " (fused with the layers up to '" + layers.back() + "')" : "",
       describe_features(architecture_));
}

}  // namespace tercet::fpga
