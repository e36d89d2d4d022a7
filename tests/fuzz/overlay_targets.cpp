// The targets for architecture files, and for the emulator's instructions.
#include "plugins/fpga_dla/emulator/emulator_driver.hpp"
#include "tests/fuzz/harness.hpp"
#include "tests/plugins/fpga_dla/verilated/random_job.hpp"

namespace tercet::fuzz {
namespace {

using namespace fpga;

constexpr std::uint64_t patience = 20'000;

void read_image(const Bundle& bundle) {
  const Architecture architecture = read_architecture(write_files(bundle).parent_path());
  if (architecture.multipliers() < 1 || architecture.on_chip_bytes() < 1 || instruction_words(architecture) < 1) {
    report("an architecture has no size");
  }
  make_emulator_driver(architecture)->read_register(Register::architecture);
}

/// Runs the part "program" on the part "data", on the test image that the program's name ends with.
void run_program(const Bundle& bundle) {
  if (bundle.size() != 2) return;
  static const Architecture tiny = read_architecture(TERCET_TEST_IMAGES "/tiny");
  static const Architecture bare = read_architecture(TERCET_TEST_IMAGES "/bare");
  const Architecture& architecture = bundle[0].name.ends_with("bare") ? bare : tiny;
  const std::unique_ptr<Driver> driver = make_emulator_driver(architecture);
  submit_raw_job(*driver, architecture, {});
  driver->write_memory(0, std::as_bytes(std::span(bundle[0].bytes)));
  driver->write_memory(raw_job_data_address, std::as_bytes(std::span(bundle[1].bytes)));
  driver->wait_for_interrupt(patience);
}

std::vector<Bundle> random_programs() {
  std::vector<Bundle> seeds;
  for (unsigned seed = 0; seed < 60; ++seed) {
    const std::string image = seed % 4 == 0 ? "bare" : "tiny";
    const Architecture architecture = read_architecture(TERCET_TEST_IMAGES "/" + image);
    const RawJob job = random_job(architecture, seed);
    std::string program;
    for (const Instruction& instruction : job.instructions) {
      std::string bytes(instruction_words(architecture) * architecture.word_bytes(), '\0');
      encode(instruction, std::as_writable_bytes(std::span(bytes)));
      program += bytes;
    }
    const std::span<const std::byte> data = std::as_bytes(std::span(job.data));
    seeds.push_back(
        {{"program." + image, program}, {"data", {reinterpret_cast<const char*>(data.data()), data.size()}}});
  }
  return seeds;
}

}  // namespace

std::map<std::string, Target> targets() {
  return {{"architecture", {read_image}}, {"instructions", {run_program, random_programs}}};
}

}  // namespace tercet::fuzz
