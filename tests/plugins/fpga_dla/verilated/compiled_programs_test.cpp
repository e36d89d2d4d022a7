// The compiler's programs on the RTL, where a missing wait or a read of a stale word changes the result.
#include <algorithm>
#include <random>

#include "plugins/fpga_dla/emulator/emulator_driver.hpp"
#include "plugins/fpga_dla/verilated/rtl_driver.hpp"
#include "tests/plugins/fpga_dla/compiler/checks.hpp"

namespace tercet::test::overlay {
namespace {

using namespace fpga;

/// Returns the job's data. Its inputs are values between -2 and 2.
Bytes run_job(Driver& driver, const Architecture& architecture, const fpga::Program& program) {
  for (const Segment& segment : program.image) driver.write_memory(segment.address, *segment.bytes);
  std::mt19937 random(1);
  Bytes data(program.data_bytes, std::byte{0x33});
  for (const ProgramInput& input : program.inputs) {
    const fpga::Layout& layout = input.layout;
    std::vector<std::uint16_t> lanes(layout.lanes.size() * layout.extent.images * layout.rows * layout.columns);
    std::ranges::generate(lanes, [&] { return (random() & 0x8FFF) | 0x3000; });
    packing_of(architecture, Target::features).pack(lanes, std::span(data).subspan(layout.address));
  }
  const std::uint32_t data_address = program.image_bytes;
  driver.write_memory(data_address, data);
  const auto run = [&](std::int64_t address) {
    driver.write_register(Register::job_program, address);
    driver.write_register(Register::job_data, data_address);
    driver.write_register(Register::job_submit, program.architecture_hash);
    EXPECT_TRUE(driver.wait_for_interrupt(50'000'000));
  };
  if (!program.preload.empty()) {
    run(program.preload_address);
    driver.write_register(Register::status, driver.read_register(Register::status));
  }
  run(0);
  driver.read_memory(data_address, data);
  return data;
}

/// Every third net runs without stalls, and is held to the cycle model too.
void check_on_rtl(const char* image, unsigned rounds, Value (*build)(Draw&)) {
  const Architecture architecture = architecture_of(image);
  for (unsigned seed = 0; seed < rounds; ++seed) {
    const Draw net = net_for(image, seed, build);
    if (!has_blocks_for(net, image)) continue;
    SCOPED_TRACE(testing::Message() << "seed " << seed << " on " << image << ": " << ops_of(net.graph));
    const auto program = program_of(net.graph, image);
    if (program->instructions.empty()) continue;
    const BusStalls stalls{.percent = seed % 3 * 30, .seed = seed};
    const auto rtl = make_rtl_driver(architecture, stalls);
    const auto emulator = make_emulator_driver(architecture);
    EXPECT_TRUE(run_job(*rtl, architecture, *program) == run_job(*emulator, architecture, *program));
    EXPECT_EQ(rtl->read_register(Register::status), emulator->read_register(Register::status));
    if (stalls.percent > 0) continue;
    const double counted = rtl->read_register(Register::job_cycles);
    EXPECT_NEAR(emulator->read_register(Register::job_cycles), counted, 0.05 * counted);
  }
}

Value random_layer(Draw& net) {
  const auto layer = net.pick({random_convolution, random_convolution, random_deconvolution, random_pool,
                               random_reduction, random_response_norm, random_movement, random_arithmetic});
  return random_activation(net, layer(net, random_image(net, net.width(), 12)));
}

TEST(CompiledOnRtl, Layers) { check_on_rtl("tiny", 150, random_layer); }

TEST(CompiledOnRtl, SoftmaxesAndTransposes) {
  check_on_rtl("tiny", 45, [](Draw& net) {
    if (net.chance(8)) return random_softmax(net, net.input(net.data({2, 3000})));
    return net.pick({random_softmax, random_shuffle})(net, random_image(net, net.width(), 12));
  });
}

TEST(CompiledOnRtl, Graphs) { check_on_rtl("tiny", 90, random_graph); }

TEST(CompiledOnRtl, NarrowFormatsAndBinaryWeights) {
  for (const char* image : {"narrow", "one_bit"}) {
    check_on_rtl(image, 30, random_layer);
    check_on_rtl(image, 15, random_graph);
  }
}

}  // namespace
}  // namespace tercet::test::overlay
