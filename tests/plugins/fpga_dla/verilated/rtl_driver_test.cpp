#include "plugins/fpga_dla/verilated/rtl_driver.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <map>

#include "plugins/fpga_dla/emulator/emulator_driver.hpp"
#include "plugins/fpga_dla/timing/cycle_model.hpp"
#include "tests/plugins/fpga_dla/verilated/random_job.hpp"

namespace tercet::fpga {
namespace {

constexpr std::uint64_t patience = 2'000'000;
constexpr int layers = 4;

struct Outcome {
  Bytes data;
  std::map<std::string, std::uint32_t> registers;
};

Outcome run(Driver& driver, const Architecture& architecture, const RawJob& job) {
  for (int layer = 0; layer < layers; ++layer) {
    driver.write_register(Register::layer_select, layer);
    driver.write_register(Register::layer_clear, 0);
  }
  submit_raw_job(driver, architecture, job);
  EXPECT_TRUE(driver.wait_for_interrupt(patience));
  Outcome outcome{.data = job.data};
  driver.read_memory(raw_job_data_address, outcome.data);
#define TERCET_READ(name, suffix) \
  outcome.registers[std::string(#name) + (suffix)] = driver.read_register(Register::name)
  TERCET_READ(status, "");
  TERCET_READ(jobs_done, "");
  TERCET_READ(job_words_read, "");
  TERCET_READ(job_words_written, "");
  TERCET_READ(overflow_instruction, "");
  for (int layer = 0; layer < layers; ++layer) {
    driver.write_register(Register::layer_select, layer);
    TERCET_READ(layer_words_read, std::to_string(layer));
    TERCET_READ(layer_words_written, std::to_string(layer));
  }
#undef TERCET_READ
  driver.write_register(Register::status, ~0U);
  return outcome;
}

/// The tests' own geometries, or the image whose folder TERCET_TEST_IMAGE names.
std::vector<std::string> image_folders() {
  if (const char* folder = std::getenv("TERCET_TEST_IMAGE")) return {folder};
  return {TERCET_TEST_IMAGES "/tiny", TERCET_TEST_IMAGES "/bare", TERCET_TEST_IMAGES "/narrow",
          TERCET_TEST_IMAGES "/one_bit"};
}

class Rtl : public testing::TestWithParam<std::string> {
 protected:
  std::uint32_t status(Driver& driver) { return driver.read_register(Register::status); }

  Architecture architecture = read_architecture(GetParam());
};

TEST_P(Rtl, AgreesWithTheEmulatorBitForBitUnderBusStalls) {
  for (const unsigned percent : {0, 15, 60, 90}) {
    const auto rtl = make_rtl_driver(architecture, {.percent = percent, .seed = percent});
    const auto emulator = make_emulator_driver(architecture);
    for (unsigned seed = 1000 * percent; seed < 1000 * percent + (percent < 90 ? 120 : 20); ++seed) {
      SCOPED_TRACE(testing::Message() << "seed " << seed);
      const RawJob job = random_job(architecture, seed);
      const Outcome got = run(*rtl, architecture, job);
      const Outcome expected = run(*emulator, architecture, job);
      const auto [wrong, right] = std::ranges::mismatch(got.data, expected.data);
      ASSERT_TRUE(wrong == got.data.end()) << "byte " << wrong - got.data.begin() << ": "
                                           << std::to_integer<int>(*wrong) << ", not " << std::to_integer<int>(*right);
      ASSERT_EQ(got.registers, expected.registers);
    }
  }
}

TEST_P(Rtl, TakesTheCycleModelsTimeWithinFivePercent) {
  const auto rtl = make_rtl_driver(architecture);
  for (unsigned seed = 0; seed < 150; ++seed) {
    const RawJob job = random_job(architecture, seed);
    run(*rtl, architecture, job);
    const double counted = rtl->read_register(Register::job_cycles);
    EXPECT_NEAR(std::ranges::max(finish_cycles(architecture, job.instructions)), counted, 0.05 * counted) << seed;
    double by_layer = 0;
    for (int layer = 0; layer < layers; ++layer) {
      rtl->write_register(Register::layer_select, layer);
      by_layer += rtl->read_register(Register::layer_cycles);
    }
    EXPECT_EQ(by_layer, counted) << seed;
  }
}

TEST_P(Rtl, RefusesAProgramForAnotherArchitecture) {
  const auto rtl = make_rtl_driver(architecture);
  EXPECT_EQ(rtl->read_register(Register::architecture), architecture.hash());
  rtl->write_register(Register::job_submit, architecture.hash() + 1);
  EXPECT_TRUE(rtl->wait_for_interrupt(0));
  EXPECT_EQ(status(*rtl), mask(Status::refused));
}

TEST_P(Rtl, RunsQueuedJobsAndRefusesOneTooMany) {
  const auto rtl = make_rtl_driver(architecture);
  submit_raw_job(*rtl, architecture, random_job(architecture, 1));
  for (int job = 0; job < job_queue_depth; ++job) rtl->write_register(Register::job_submit, architecture.hash());
  EXPECT_EQ(status(*rtl), mask(Status::busy) | mask(Status::queue_full));
  rtl->write_register(Register::job_submit, architecture.hash());
  EXPECT_NE(status(*rtl) & mask(Status::refused), 0);
  for (int job = 1; job <= job_queue_depth + 1; ++job) {
    rtl->write_register(Register::status, ~0U);
    ASSERT_TRUE(rtl->wait_for_interrupt(patience));
    EXPECT_EQ(rtl->read_register(Register::jobs_done), job);
  }
  EXPECT_EQ(status(*rtl) & mask(Status::busy), 0);
}

TEST_P(Rtl, FlagsAnAddressOutsideMemory) {
  const auto rtl = make_rtl_driver(architecture);
  const Load outside{.words = 2,
                     .source = static_cast<std::int64_t>(architecture.memory_bytes()) / architecture.unit_bytes() - 1};
  submit_raw_job(*rtl, architecture, {.instructions = {{.last = true, .load = outside}}});
  ASSERT_TRUE(rtl->wait_for_interrupt(patience));
  EXPECT_EQ(status(*rtl), mask(Status::done) | mask(Status::bus_error));
}

TEST_P(Rtl, TimesOutInALongJobAndWorksAfterAResetAtAnyCycle) {
  const auto rtl = make_rtl_driver(architecture);
  const Compute endless{.blocks = 60000, .height = 60000, .to_memory = true};
  for (unsigned seed = 0; seed < 30; ++seed) {
    RawJob job = random_job(architecture, seed);
    job.instructions.back() = {.is_compute = true, .last = true, .compute = endless};
    submit_raw_job(*rtl, architecture, job);
    EXPECT_FALSE(rtl->wait_for_interrupt(131 * seed));
    rtl->reset();
    EXPECT_EQ(status(*rtl), 0);
    job = random_job(architecture, seed + 1);
    EXPECT_TRUE(run(*rtl, architecture, job).data == run(*make_emulator_driver(architecture), architecture, job).data);
  }
}

INSTANTIATE_TEST_SUITE_P(Images, Rtl, testing::ValuesIn(image_folders()),
                         [](const auto& folder) { return std::filesystem::path(folder.param).filename().string(); });

}  // namespace
}  // namespace tercet::fpga
