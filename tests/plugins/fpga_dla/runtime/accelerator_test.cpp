#include <functional>
#include <future>

#include "plugins/fpga_dla/emulator/emulator_driver.hpp"
#include "plugins/fpga_dla/runtime/fabric.hpp"
#include "tercet/error.hpp"
#include "tests/support/tensors.hpp"

namespace tercet::fpga {
namespace {

using test::fails_with;

/// The emulator, with its traffic counted. Its clock stands still while `is_stuck` says so.
struct WatchedDriver final : Driver {
  explicit WatchedDriver(const Architecture& architecture) : emulator(make_emulator_driver(architecture)) {}

  bool acquire() override { return std::exchange(kept_memory, true); }
  std::uint32_t read_register(Register name) override { return emulator->read_register(name); }
  void write_register(Register name, std::uint32_t value) override { emulator->write_register(name, value); }
  void write_memory(std::uint64_t address, std::span<const std::byte> bytes) override {
    bytes_written += bytes.size();
    emulator->write_memory(address, bytes);
  }
  void read_memory(std::uint64_t address, std::span<std::byte> bytes) override {
    emulator->read_memory(address, bytes);
  }
  bool wait_for_interrupt(std::uint64_t cycles) override { return !is_stuck() && emulator->wait_for_interrupt(cycles); }
  void reset() override { emulator->reset(); }

  std::unique_ptr<Driver> emulator;
  std::size_t bytes_written = 0;
  bool kept_memory = true;
  std::function<bool()> is_stuck = [] { return false; };
};

class AcceleratorTest : public testing::Test {
 protected:
  /// Pass p adds `addend` to one word, 100 (p + 1) times over to the same place; the last pass writes it out.
  Program adding(double addend, std::int64_t passes = 1) const {
    const std::int64_t words = instruction_words(architecture);
    const std::int64_t constant = (2 + passes) * words;
    Program program{.architecture_hash = architecture.hash(),
                    .image_bytes = (constant + 1) * architecture.word_bytes(),
                    .data_bytes = 2 * architecture.word_bytes()};
    program.instructions = {{.load = {.source = constant}}, {.load = {.from_data = true, .destination = 1}}};
    program.pass_of_instruction = {0, 0};
    for (std::int64_t pass = 0; pass < passes; ++pass) {
      const bool last = pass + 1 == passes;
      const Compute add{.mode = Mode::maximum,
                        .width = 100 * (pass + 1),
                        .input = 1 + pass,
                        .eltwise = Eltwise::add,
                        .to_memory = last,
                        .output = last ? 1 : 2 + pass};
      program.instructions.push_back({.is_compute = true,
                                      .wait = true,
                                      .last = last,
                                      .layer = pass % architecture.counted_layers,
                                      .compute = add});
      program.pass_of_instruction.push_back(pass);
      program.passes.push_back({.layers = {"add" + std::to_string(pass)}});
    }
    std::vector<Half> image((constant + 1) * architecture.c_vec, Rounder()(addend));
    for (std::size_t i = 0; i < program.instructions.size(); ++i) {
      const std::size_t lanes = words * architecture.c_vec;
      encode(program.instructions[i], std::as_writable_bytes(std::span(image).subspan(i * lanes, lanes)));
    }
    program.image = {{0, std::make_shared<Bytes>(pack_for_bus(architecture, Target::features, image))}};
    return program;
  }

  static std::shared_ptr<const Program> shared(Program program) {
    return std::make_shared<Program>(std::move(program));
  }

  double run(const std::shared_ptr<const Program>& program, double x, PassCounters& counters,
             const std::atomic<bool>& cancelled) {
    const Transfer input{0, std::vector<Half>(architecture.c_vec, Rounder()(x))};
    Transfer output{architecture.word_bytes(), std::vector<Half>(architecture.c_vec)};
    fabric.run(configuration, {program, {&input, 1}, {&output, 1}, counters, cancelled});
    return value_of(output.lanes.back());
  }

  double run(const std::shared_ptr<const Program>& program, double x, const std::atomic<bool>& cancelled = false) {
    PassCounters counters(architecture, *program);
    return run(program, x, counters, cancelled);
  }

  /// Whether running it wrote more than its input.
  bool uploads(const std::shared_ptr<const Program>& program, double expected) {
    driver->bytes_written = 0;
    EXPECT_EQ(run(program, 0), expected);
    return driver->bytes_written > static_cast<std::size_t>(architecture.word_bytes());
  }

  std::shared_ptr<const Program> taking(double share_of_memory, double addend) const {
    Program program = adding(addend);
    const auto words =
        static_cast<std::int64_t>(share_of_memory * architecture.memory_bytes() / architecture.word_bytes());
    program.data_bytes = words * architecture.word_bytes();
    return shared(program);
  }

  Architecture architecture = [] {
    Architecture tiny = read_architecture(TERCET_TEST_IMAGES "/tiny");
    tiny.counted_layers = 4;
    return tiny;
  }();
  std::unique_ptr<WatchedDriver> unused = std::make_unique<WatchedDriver>(architecture);
  WatchedDriver* driver = unused.get();
  Configuration configuration{architecture, [this] { return std::move(unused); }};
  Fabric fabric;
};

TEST_F(AcceleratorTest, UploadsAProgramOnceUnlessItsMemoryIsNeeded) {
  auto first = taking(0.4, 1);
  const auto second = taking(0.4, 2);
  const auto third = taking(0.4, 3);
  EXPECT_TRUE(uploads(first, 1) && uploads(second, 2));
  EXPECT_FALSE(uploads(second, 2) || uploads(first, 1));
  EXPECT_TRUE(uploads(third, 3));
  EXPECT_FALSE(uploads(first, 1)) << "the one that was used least recently goes";
  first.reset();
  EXPECT_TRUE(uploads(second, 2));
  EXPECT_FALSE(uploads(third, 3)) << "a program that is destroyed frees its memory";
  EXPECT_TRUE(fails_with([&] { run(taking(1.5, 1), 0); }, {"needs 97 MB", "has 64 MB"}));
  EXPECT_FALSE(uploads(second, 2) || uploads(third, 3));
}

TEST_F(AcceleratorTest, UploadsEveryProgramAgainOnceTheMemoryIsLost) {
  const auto first = shared(adding(1));
  const auto second = shared(adding(2));
  EXPECT_TRUE(uploads(first, 1) && uploads(second, 2));
  driver->kept_memory = false;
  EXPECT_TRUE(uploads(second, 2) && uploads(first, 1));
  EXPECT_FALSE(uploads(second, 2) || uploads(first, 1));
}

TEST_F(AcceleratorTest, RefusesAProgramForAnotherArchitecture) {
  Program program = adding(1);
  program.architecture_hash = read_architecture(TERCET_TEST_IMAGES "/bare").hash();
  EXPECT_TRUE(fails_with([&] { run(shared(program), 0); }, {"made for the architecture"}));
  EXPECT_EQ(driver->bytes_written, 0);
}

TEST_F(AcceleratorTest, NamesTheLayerThatOverflowsAndGoesOn) {
  const auto program = shared(adding(16384, 3));
  EXPECT_TRUE(fails_with([&] { run(program, 32768); }, {"layer 'add1'", "overflows"}));
  EXPECT_EQ(run(program, 0), 49152);
}

TEST_F(AcceleratorTest, TimesOutAHungJobAndGoesOn) {
  Program endless = adding(1);
  endless.image[0].bytes = std::make_shared<Bytes>(endless.image[0].bytes->size());
  EXPECT_TRUE(fails_with([&] { run(shared(endless), 0); }, {"timed out"}));
  EXPECT_EQ(run(shared(adding(1)), 2), 3);
}

TEST_F(AcceleratorTest, CancelsARunningJobAndOneThatWaitsForItsTurn) {
  const auto program = shared(adding(1));
  std::atomic<bool> cancelled = false;
  driver->is_stuck = [&] {
    EXPECT_THROW(std::async(std::launch::async, [&] { run(program, 0, true); }).get(), Cancelled);
    return cancelled = true;
  };
  EXPECT_THROW(run(program, 0, cancelled), Cancelled);
  driver->is_stuck = [] { return false; };
  EXPECT_EQ(run(program, 2), 3);
  EXPECT_EQ(driver->read_register(Register::jobs_done), 1);
}

TEST_F(AcceleratorTest, SharesOutAllOfAJobsCyclesAndWordsEvenWithTooFewCounters) {
  for (const int passes : {1, 4, 11}) {
    const auto program = shared(adding(1, passes));
    PassCounters counters(architecture, *program);
    for (int job = 0; job < 2; ++job) EXPECT_EQ(run(program, 0, counters, false), passes);
    Cost total;
    for (int pass = 0; pass < passes; ++pass) {
      const Cost& count = counters.counts()[pass];
      EXPECT_NEAR(count.cycles, 100 * (pass + 1) + 50, 60) << pass;
      total.cycles += count.cycles;
      total.bus_words += count.bus_words;
    }
    EXPECT_EQ(total.cycles, driver->read_register(Register::job_cycles));
    EXPECT_EQ(total.bus_words,
              driver->read_register(Register::job_words_read) + driver->read_register(Register::job_words_written));
  }
}

TEST_F(AcceleratorTest, CountsPastTheEndOfTheRegisters) {
  struct Stopped final : Driver {
    std::uint32_t read_register(Register /*name*/) override { return reading; }
    void write_register(Register /*name*/, std::uint32_t /*value*/) override {}
    void write_memory(std::uint64_t /*address*/, std::span<const std::byte> /*bytes*/) override {}
    void read_memory(std::uint64_t /*address*/, std::span<std::byte> /*bytes*/) override {}
    bool wait_for_interrupt(std::uint64_t /*cycles*/) override { return true; }
    void reset() override {}
    std::uint32_t reading = 0;
  } stopped;
  Program program = adding(1);
  program.instructions.back().compute = {.blocks = 60000, .depth = 60000};
  PassCounters counters(architecture, program);
  const std::int64_t cycles = counters.expected_cycles() + 12345;
  ASSERT_GT(cycles, std::int64_t{1} << 33);
  stopped.reading = cycles;
  counters.read(stopped);
  EXPECT_EQ(counters.counts()[0].cycles, cycles);
}

}  // namespace
}  // namespace tercet::fpga
