// What programs look like, and what they cost by the cycle model.
#include <algorithm>

#include "plugins/fpga_dla/timing/cycle_model.hpp"
#include "tests/plugins/fpga_dla/compiler/checks.hpp"

namespace tercet::test::overlay {
namespace {

struct Compiled {
  explicit Compiled(const Net& net, std::string_view image = "large_fp16")
      : architecture(architecture_of(image)), program(program_of(net.graph, image)) {
    EXPECT_TRUE(waits_where_needed(architecture, *program));
    for (const fpga::Instruction& instruction : program->instructions) {
      const std::int64_t words = cost_of(architecture, instruction).bus_words;
      if (instruction.is_compute) {
        words_written += words;
      } else {
        (instruction.load.target == fpga::Target::features ? feature_words_read : weight_words_read) += words;
      }
    }
  }

  double use() const {
    std::int64_t macs = 0;
    for (const fpga::Pass& pass : program->passes) macs += pass.macs;
    const std::int64_t cycles = std::ranges::max(finish_cycles(architecture, program->instructions));
    return static_cast<double>(macs) / static_cast<double>(architecture.multipliers() * cycles);
  }

  std::string kernels() const {
    std::string names;
    for (const fpga::Pass& pass : program->passes) names += (names.empty() ? "" : " ") + pass.kernel;
    return names;
  }

  fpga::Architecture architecture;
  std::shared_ptr<const fpga::Program> program;
  std::int64_t feature_words_read = 0;
  std::int64_t weight_words_read = 0;
  std::int64_t words_written = 0;
};

Value blank_input(Net& net, const Shape& shape) { return net.graph.add_input({"x"}, {f32, to_partial(shape)}); }

TEST(OverlaySchedule, ResidualBlocksStayOnChipAndHideTheirFilters) {
  Draw net(0);
  Value x = convolve(net, blank_input(net, {1, 64, 56, 56}), 256, 1);
  for (int block = 0; block < 2; ++block) {
    Value y = net(ops::Relu, {convolve(net, x, 64, 1)});
    y = net(ops::Relu, {convolve(net, y, 64, 3)});
    x = net(ops::Relu, {net(ops::Add, {convolve(net, y, 256, 1), x})});
  }
  net.output(net.mean(x, {2, 3}));
  const Compiled compiled(net);
  EXPECT_EQ(compiled.kernels(), "direct direct winograd direct direct winograd direct depthwise");
  EXPECT_EQ(compiled.feature_words_read, 2 * 56 * 56);
  EXPECT_EQ(compiled.words_written, 256 / 32);
  // With no idle cycle it would be 1.27.
  EXPECT_GT(compiled.use(), 1.25);
}

TEST(OverlaySchedule, WinogradIsLeftOutWhereItsFiltersTakeLongerToLoad) {
  for (const auto& [side, kernel] : {std::pair{28, "winograd"}, {7, "direct"}}) {
    Draw net(0);
    net.output(convolve(net, blank_input(net, {1, 256, side, side}), 256, 3));
    EXPECT_EQ(Compiled(net).kernels(), kernel);
  }
}

TEST(OverlaySchedule, WinogradIsLeftOutWhereOneWeightDwarfsTheRest) {
  Draw net(0);
  const Tensor weights = net.data({32, 128, 3, 3}, -1e-3, 1e-3);
  for (std::size_t filter = 0; filter < 32; ++filter) weights.data<float>()[filter * 128 * 9] = 1;
  net.output(net.window(ops::Convolution, {blank_input(net, {1, 128, 28, 28}), net.constant(weights)}, 1));
  EXPECT_EQ(Compiled(net).kernels(), "direct");
}

TEST(OverlaySchedule, SlicesOfALargeImageLoadBehindTheComputes) {
  Draw net(0);
  net.output(convolve(net, convolve(net, blank_input(net, {1, 64, 224, 224}), 64, 3), 64, 3));
  const Compiled compiled(net);
  EXPECT_EQ(compiled.words_written, 2 * 2 * 224 * 224);
  // Winograd halves the multiplications, so the most is 2 * 32 / 33.
  EXPECT_GT(compiled.use(), 1.9);
}

TEST(OverlaySchedule, OneBlockOfALargeImageStaysOnChip) {
  Draw net(0);
  net.output(net.mean(convolve(net, convolve(net, blank_input(net, {1, 32, 208, 208}), 32, 1), 32, 1, 4), {2, 3}));
  EXPECT_EQ(Compiled(net).words_written, 1);
}

TEST(OverlaySchedule, StripsKeepStridedRowsOutOfEachOthersBanks) {
  const Draw net = net_for("binary", 0, [](Draw& draw) {
    return convolve(draw, convolve(draw, blank_input(draw, {1, 32, 52, 52}), 256, 1), 256, 3, 2);
  });
  // In whole rows it would be 0.58.
  EXPECT_GT(Compiled(net, "binary").use(), 0.65);
}

TEST(OverlaySchedule, FewInputChannelsArePackedAsPatches) {
  for (const bool centred : {false, true}) {
    Draw net(0);
    Value x = net.builder().convert(net.graph.add_input({"x"}, {u8, {1, 3, 224, 224}}), f32);
    if (centred) x = net.with(ops::Subtract, x, 128);
    net.output(net.mean(convolve(net, x, 64, 7, 2), {2, 3}));
    // A word for each pixel would use 3 of 32 lanes. The subtraction takes a cycle for each word of the patches.
    EXPECT_GT(Compiled(net).use(), centred ? 0.55 : 0.75);
  }
}

TEST(OverlaySchedule, ConvolutionsTakeAFewImagesAtATimeAndFullyConnectedLayersAll) {
  Draw net(0);
  Value x = convolve(net, convolve(net, blank_input(net, {48, 32, 48, 48}), 128, 1), 32, 1, 6);
  net.output(fully_connected(net, x, 1024));
  const Compiled compiled(net);
  // Only the flattened features and the result go to memory, and the matrix is read once.
  EXPECT_EQ(compiled.words_written, 48 * (64 + 1024 / 32));
  EXPECT_LT(compiled.weight_words_read, 64 * 1024 * 11 / 10);
}

TEST(OverlaySchedule, LayersWriteIntoTheirConcatenation) {
  Draw net(0);
  const Value x = blank_input(net, {1, 32, 8, 8});
  net.output(net.builder().concat({convolve(net, x, 40, 1), convolve(net, x, 24, 1)}, 1));
  EXPECT_EQ(std::ranges::count(Compiled(net).program->instructions, true, &fpga::Instruction::is_compute), 2);
}

TEST(OverlaySchedule, APassNamesAllItsLayers) {
  Draw net(0);
  const Value y = convolve(net, blank_input(net, {1, 32, 8, 8}), 16, 3);
  const Value z = net(ops::Relu, {y});
  net.output(z);
  const Compiled compiled(net);
  ASSERT_EQ(compiled.program->passes.size(), 1);
  const fpga::Pass& pass = compiled.program->passes.front();
  EXPECT_EQ(pass.layers, (Layers{y.node->inputs[0].node->name(), y.node->name(), z.node->name()}));
  EXPECT_EQ(pass.op, "Convolution");
  EXPECT_EQ(pass.macs, 8 * 8 * 16 * 32 * 9);
}

TEST(OverlaySchedule, ProgramsForOtherSizesShareTheirWeights) {
  Draw net(0);
  net.output(fully_connected(net, net.graph.add_input({"x"}, {f32, {Dim(), 300}}), 200));
  const fpga::Network network(architecture_of("large_fp16"), net.graph);
  const auto program_for = [&](std::int64_t images) {
    const TensorInfo input{f32, {images, 300}};
    return network.program(std::vector(net.graph.value_count(), &input));
  };
  const auto one = program_for(1);
  const auto five = program_for(5);
  EXPECT_EQ(program_for(1), one);
  EXPECT_EQ(five->inputs.at(0).layout.extent.images, 5);
  EXPECT_EQ(five->image.at(1).bytes, one->image.at(1).bytes);
}

}  // namespace
}  // namespace tercet::test::overlay
