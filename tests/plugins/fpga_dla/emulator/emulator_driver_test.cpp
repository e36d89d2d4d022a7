// The RTL's tests hold the emulator to the RTL on narrow words. These cover wide ones, and what only software can do.
#include "plugins/fpga_dla/emulator/emulator_driver.hpp"

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <algorithm>
#include <random>

#include "plugins/fpga_dla/isa/half.hpp"
#include "plugins/fpga_dla/timing/cycle_model.hpp"
#include "tests/plugins/fpga_dla/verilated/random_job.hpp"

namespace tercet::fpga {
namespace {

constexpr std::uint64_t patience = 10'000'000;

Architecture with_lanes(int lanes) {
  Architecture architecture = read_architecture(TERCET_TEST_IMAGES "/tiny");
  architecture.c_vec = lanes;
  architecture.bus_bytes = architecture.word_bytes();
  return architecture;
}

/// The job's data afterwards.
std::vector<Half> run(Driver& driver, const Architecture& architecture, const RawJob& job) {
  submit_raw_job(driver, architecture, job);
  EXPECT_TRUE(driver.wait_for_interrupt(patience));
  driver.write_register(Register::status, ~0U);
  std::vector<Half> data(job.data.size() / sizeof(Half));
  driver.read_memory(raw_job_data_address, std::as_writable_bytes(std::span(data)));
  return data;
}

void add_load(RawJob& job, int lanes, Target target, const std::vector<Half>& values) {
  const Load load{.target = target,
                  .from_data = true,
                  .words = std::ssize(values) / lanes,
                  .source = std::ssize(job.data) / 2 / lanes};
  job.instructions.push_back({.load = load});
  std::ranges::copy(std::as_bytes(std::span(values)), std::back_inserter(job.data));
}

/// A padded 3-tap filter along one row, on whole numbers so small that nothing is rounded.
struct ExactConvolution {
  static constexpr int blocks = 9;
  static constexpr int width = 27;

  explicit ExactConvolution(int c_vec) : lanes(c_vec), inputs(width * lanes), taps(blocks * lanes * lanes) {
    std::mt19937 random(lanes);
    const auto small = [&] { return static_cast<int>(random() % 5) - 2; };
    std::ranges::generate(inputs, small);
    for (auto& g : taps) std::ranges::generate(g, small);
  }

  /// Six times a slot's weight, which makes it whole.
  static int weight(Mode mode, int slot, const std::array<int, 3>& g) {
    if (mode == Mode::direct) return 6 * g[slot];
    return std::array{6 * g[0],
                      -4 * (g[0] + g[1] + g[2]),
                      -4 * (g[0] - g[1] + g[2]),
                      g[0] + 2 * g[1] + 4 * g[2],
                      g[0] - 2 * g[1] + 4 * g[2],
                      6 * g[2]}[slot];
  }

  RawJob job(Mode mode) const {
    const bool direct = mode == Mode::direct;
    const int bias_words = with_lanes(lanes).bias_words();
    RawJob job{.data = Bytes(sizeof(Half) * blocks * width * lanes)};
    std::vector<Half> features, filters, biases(blocks * bias_words * lanes);
    for (const int x : inputs) features.push_back(Rounder()(x));
    for (int block = 0; block < blocks; ++block) {
      for (int slot = 0; slot < (direct ? 3 : winograd_inputs); ++slot) {
        for (int i = 0; i < lanes * lanes; ++i) filters.push_back(weight(mode, slot, taps[block * lanes * lanes + i]));
      }
      std::fill_n(&biases[(block * bias_words + 3) * lanes], lanes, (direct ? -12 : -14) * 256);
    }
    add_load(job, lanes, Target::features, features);
    add_load(job, lanes, Target::filters, filters);
    add_load(job, lanes, Target::biases, biases);
    const Compute compute{.mode = mode,
                          .blocks = blocks,
                          .width = width,
                          .tap_columns = direct ? 3 : 1,
                          .input = -1,
                          .input_column_stride = 1,
                          .tap_column_stride = 1,
                          .x_start = -1,
                          .x_step = 1,
                          .tap_x_step = 1,
                          .x_limit = width,
                          .to_memory = true,
                          .output_block_stride = width,
                          .output_column_stride = 1};
    job.instructions.push_back({.is_compute = true, .wait = true, .last = true, .compute = compute});
    return job;
  }

  int output(int block, int column, int lane) const {
    int sum = 0;
    for (int x = std::max(column - 1, 0); x <= std::min(column + 1, width - 1); ++x) {
      for (int c = 0; c < lanes; ++c)
        sum += inputs[x * lanes + c] * taps[(block * lanes + lane) * lanes + c][x - column + 1];
    }
    return 6 * sum;
  }

  int lanes;
  std::vector<int> inputs;
  /// By block, output lane and input lane.
  std::vector<std::array<int, 3>> taps;
};

TEST(Emulator, ConvolvesSmallWholeNumbersExactlyAtEveryWordWidth) {
  for (const int lanes : {4, 8, 16, 32, 64}) {
    const Architecture architecture = with_lanes(lanes);
    const ExactConvolution convolution(lanes);
    for (const Mode mode : {Mode::direct, Mode::winograd}) {
      const std::vector<Half> got = run(*make_emulator_driver(architecture), architecture, convolution.job(mode));
      for (int i = 0; i < convolution.blocks * convolution.width * lanes; ++i) {
        const int expected =
            convolution.output(i / lanes / convolution.width, i / lanes % convolution.width, i % lanes);
        ASSERT_EQ(value_of(got[i]), expected) << lanes << " lanes, mode " << static_cast<int>(mode) << ", at " << i;
      }
    }
  }
}

TEST(Emulator, GivesTheSameBitsWithEveryVectorUnit) {
  for (const int lanes : {4, 8, 16, 32, 64}) {
    const Architecture architecture = with_lanes(lanes);
    const auto emulator = make_emulator_driver(architecture);
    for (unsigned seed = 0; seed < 8; ++seed) {
      const RawJob job = random_job(architecture, seed);
      const std::vector<Half> expected = run(*emulator, architecture, job);
      for (const std::int64_t target : {HWY_AVX2, HWY_SSE2}) {
        if ((hwy::SupportedTargets() & target) == 0) continue;
        hwy::SetSupportedTargetsForTest(target);
        EXPECT_TRUE(run(*emulator, architecture, job) == expected) << hwy::TargetName(target) << ", seed " << seed;
        hwy::SetSupportedTargetsForTest(0);
      }
    }
  }
}

TEST(Emulator, PoolsAnImageOfMorePositionsThanItHoldsAtOnce) {
  const Architecture architecture = with_lanes(4);
  RawJob job{.data = Bytes(16)};
  add_load(job, 4, Target::features, {0x3C00, 0x4000, 0xBC00, 0, 0x4200, 0, 0, 0x3800});
  const Compute sum{.mode = Mode::maximum,
                    .blocks = 2,
                    .height = 300,
                    .width = 512,
                    .input_block_stride = 1,
                    .pool = Pool::sum,
                    .pool_weight = 1,
                    .pool_exponent = -accumulator_fraction - 9,
                    .to_memory = true,
                    .output_block_stride = 1};
  job.instructions.push_back({.is_compute = true, .wait = true, .last = true, .compute = sum});
  std::vector<double> got(8);
  std::ranges::transform(std::span<const Half>(run(*make_emulator_driver(architecture), architecture, job)).first(8),
                         got.begin(), value_of);
  EXPECT_EQ(got, (std::vector<double>{300, 600, -300, 0, 900, 0, 0, 150}));
}

TEST(Emulator, InterruptsAtTheCycleThatTheModelGives) {
  const Architecture architecture = with_lanes(8);
  const auto emulator = make_emulator_driver(architecture);
  for (unsigned seed = 0; seed < 10; ++seed) {
    const RawJob job = random_job(architecture, seed);
    submit_raw_job(*emulator, architecture, job);
    std::int64_t cycles = 1;
    while (!emulator->wait_for_interrupt(1)) ++cycles;
    EXPECT_EQ(cycles, std::ranges::max(finish_cycles(architecture, job.instructions)));
    EXPECT_EQ(emulator->read_register(Register::job_cycles), cycles);
    emulator->write_register(Register::status, ~0U);
  }
}

TEST(Emulator, RefusesAnotherArchitecturesProgramAndOneJobTooMany) {
  const Architecture architecture = with_lanes(8);
  const auto emulator = make_emulator_driver(architecture);
  emulator->write_register(Register::job_submit, with_lanes(4).hash());
  EXPECT_TRUE(emulator->wait_for_interrupt(0));
  EXPECT_EQ(emulator->read_register(Register::status), mask(Status::refused));
  emulator->reset();
  for (int job = 0; job <= job_queue_depth; ++job) emulator->write_register(Register::job_submit, architecture.hash());
  EXPECT_EQ(emulator->read_register(Register::status), mask(Status::busy) | mask(Status::queue_full));
  emulator->write_register(Register::job_submit, architecture.hash());
  EXPECT_NE(emulator->read_register(Register::status) & mask(Status::refused), 0);
}

TEST(Emulator, SurvivesAnyInstructionBytes) {
  const Architecture architecture = with_lanes(8);
  const auto emulator = make_emulator_driver(architecture);
  const RawJob sound = random_job(architecture, 0);
  const std::vector<Half> expected = run(*emulator, architecture, sound);
  std::vector<std::uint8_t> bytes(sound.instructions.size() * instruction_words(architecture) *
                                  architecture.word_bytes());
  std::mt19937 random(0);
  int ended = 0;
  int bus_errors = 0;
  constexpr int rounds = 600;
  for (int round = 0; round < rounds; ++round) {
    submit_raw_job(*emulator, architecture, sound);
    emulator->read_memory(0, std::as_writable_bytes(std::span(bytes)));
    for (int change = 0; change < 1 << round % 12; ++change) bytes[random() % bytes.size()] ^= 1 << random() % 8;
    emulator->write_memory(0, std::as_bytes(std::span(bytes)));
    ended += emulator->wait_for_interrupt(50'000);
    bus_errors += (emulator->read_register(Register::status) & mask(Status::bus_error)) != 0;
    emulator->reset();
  }
  EXPECT_GT(bus_errors, 0);
  EXPECT_GT(ended, rounds / 10);
  EXPECT_LT(ended, rounds);
  EXPECT_TRUE(run(*emulator, architecture, sound) == expected);
}

}  // namespace
}  // namespace tercet::fpga
