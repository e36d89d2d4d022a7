// What is refused, and what must work at the edges of what is not.
#include <cmath>

#include "tests/plugins/fpga_dla/compiler/checks.hpp"

namespace tercet::test::overlay {
namespace {

struct Refused {
  std::string_view reason;
  /// From an input of shape [2, 8, 40, 40].
  Value (*build)(Draw&, Value);
  std::string_view image = "tiny";
};

TEST(OverlayLimits, RefusalsGiveTheReason) {
  using namespace ops;
  const std::initializer_list<Refused> cases{
      {"no block for this op", [](Draw& net, Value x) { return net(Floor, {x}); }},
      {"no softmax block", [](Draw& net, Value x) { return net(Softmax, {x}); }, "large_fp16"},
      {"no permute block", [](Draw& net, Value x) { return net(Transpose, {x, net.integers({0, 1, 3, 2})}); }, "bare"},
      {"no permute block", [](Draw& net, Value x) { return net(Softmax, {x}, {{"axis", 3}}); }, "softmax_only"},
      {"the images", [](Draw& net, Value x) { return net(Softmax, {x}, {{"axis", 0}}); }},
      {"the images", [](Draw& net, Value x) { return net(Transpose, {x, net.integers({1, 0, 2, 3})}); }},
      {"this image takes 3072", [](Draw& net, Value) { return net(Softmax, {net.random_input({1, 3073})}); }},
      {"not in i32", [](Draw& net, Value x) { return net(Abs, {net.builder().convert(x, i32)}); }},
      {"2 to 4 axes", [](Draw& net, Value x) { return net(Relu, {net.reshape(x, {2, 8, 40, 4, 10})}); }},
      {"channels is unknown", [](Draw& net, Value) { return net(Relu, {net.random_input({1, 3}, {1})}); }},
      {"weights must be constant",
       [](Draw& net, Value x) { return net.window(Convolution, {x, net.random_input({4, 8, 1, 1})}); }},
      {"weights must be finite",
       [](Draw& net, Value) {
         return net(Convolution, {net.random_input({1, 1, 4}), net.constant(tensor({1, 1, 1}, {NAN}))});
       }},
      {"pads of up to 4096",
       [](Draw& net, Value x) { return net.window(Convolution, {x, net.weights({1, 8, 1, 1})}, 5000); }},
      {"up to 6144",
       [](Draw& net, Value) { return net(MatMul, {net.random_input({1, 50'000}), net.weights({50'000, 1})}); }},
      {"fully connected", [](Draw& net, Value x) { return net(MatMul, {x, net.weights({40, 4})}); }},
      {"indices",
       [](Draw& net, Value x) { return net.window(MaxPool, {x}, 0, {{"kernel", Ints{2, 2}}}).node->output(1); }},
      {"wholly outside", [](Draw& net, Value x) { return net.window(MaxPool, {x}, 2, {{"kernel", Ints{2, 2}}}); }},
      {"spans 900 positions",
       [](Draw& net, Value x) { return net.window(MaxPool, {x}, 0, {{"kernel", Ints{30, 30}}}); }},
      {"rows and columns", [](Draw& net, Value x) { return net.mean(x, {1}); }},
      {"at most 5 channels",
       [](Draw& net, Value x) {
         return net(LRN, {x, net.integers({1})}, {{"alpha", 1.0}, {"beta", 0.5}, {"size", 7}});
       }},
      {"divisor must be constant", [](Draw& net, Value x) { return net(Divide, {x, x}); }},
      {"outside the overlay's range", [](Draw& net, Value x) { return net.with(Add, x, 1e5); }},
      {"exponent", [](Draw& net, Value x) { return net.with(Power, x, -1); }},
      {"the images", [](Draw& net, Value x) { return net.reshape(x, {16, 1600}); }},
      {"the images", [](Draw& net, Value x) { return net.builder().concat({x, x}, 0); }},
      {"the images", [](Draw& net, Value x) { return net.builder().slice(x, 0, 0, 1); }},
      {"must flatten", [](Draw& net, Value x) { return net.reshape(x, {2, 40, 8, 40}); }, "large_fp16"},
      {"no activation block", [](Draw& net, Value x) { return net(Relu, {x}); }, "bare"},
      {"--binarize", [](Draw& net, Value x) { return net.convolution(x); }, "one_bit"},
      {"no eltwise block", [](Draw& net, Value x) { return net(Add, {x, x}); }, "bare"},
  };
  for (const Refused& each : cases) {
    Draw net(0);
    const Node& node = *net.output(each.build(net, net.random_input({2, 8, 40, 40}))).node;
    const std::string reason = fpga::refusal(architecture_of(each.image), node, Readers(net.graph));
    EXPECT_NE(reason.find(each.reason), std::string::npos) << "'" << reason << "' for '" << each.reason << "'";
  }
}

void check_on_all_images(Value (*build)(Draw&)) {
  for (const char* image : {"tiny", "small_fp16", "large_fp16", "narrow", "one_bit"}) {
    EXPECT_TRUE(compiles_well(net_for(image, 0, build), image)) << image;
  }
}

TEST(OverlayLimits, RowsLongerThanTheCoordinates) {
  check_on_all_images(
      [](Draw& net) { return convolve(net, convolve(net, net.random_input({1, 2, 70'000}), 3, 3), 2, 5); });
}

TEST(OverlayLimits, MoreImagesThanOneComputeTakes) {
  check_on_all_images(
      [](Draw& net) { return fully_connected(net, net(ops::Relu, {net.random_input({70'000, 2})}), 2); });
}

TEST(OverlayLimits, SumsLongerThanTheFilterCache) {
  check_on_all_images([](Draw& net) { return fully_connected(net, net.random_input({4, 26'000}), 30); });
  check_on_all_images(
      [](Draw& net) { return convolve(net, net(ops::Tanh, {net.random_input({1, 2, 20, 20})}), 3, 31); });
}

TEST(OverlayLimits, WindowsWiderThanTheBuffer) {
  check_on_all_images([](Draw& net) {
    return net.window(ops::Convolution, {net.random_input({1, 33, 80, 80}), net.weights({2, 33, 3, 3})}, 36,
                      {{"dilations", Ints{36, 36}}});
  });
}

TEST(OverlayLimits, MeansOfLargeImages) {
  check_on_all_images([](Draw& net) {
    const Value x = net.input(net.data({1, 2, 131, 1100}, 0, 1));
    net.output(net.mean(net(ops::Sqrt, {x}), {2, 3}));
    return net(ops::ReduceSum, {x, net.integers({2})});
  });
}

TEST(OverlayLimits, FiltersOfAnyScale) {
  check_on_all_images([](Draw& net) {
    const Value small = net.with(ops::Multiply, convolve(net, net.random_input({1, 40, 9, 9}), 40, 3), 1e-3);
    net.output(net.with(ops::Add, net.with(ops::Multiply, small, 0), 0.3));
    return net.with(ops::Multiply, convolve(net, small, 9, 1), 1e4);
  });
}

TEST(OverlayLimits, FiltersOfZerosBesideOthers) {
  check_on_all_images([](Draw& net) {
    const Tensor weights = net.data({12, 20, 3, 3}, -0.1, 0.1);
    std::ranges::fill(weights.data<float>().first(5 * 20 * 9), 0);
    const Value y = net.window(ops::Convolution, {net.random_input({1, 20, 9, 9}), net.constant(weights)});
    return net(ops::Add, {y, net.constant(tensor({12, 1, 1}, {0, 1e-4, -3, 0, 9, 0, 1, 2, 3, 4, 5, 6}))});
  });
}

/// A binary array cannot scale its weights down, and in one piece this sum would take 57 bits.
TEST(OverlayLimits, SumsOfTheLargestFeaturesDoNotWrap) {
  constexpr std::int64_t terms = 600'000;
  Draw net(0);
  const Value x = net.input(net.data({1, terms}, 64'000, 64'000));
  net.output(net(ops::MatMul, {x, net.constant(net.data({terms, 1}, 1e-7, 1e-7))}));
  EXPECT_TRUE(close(run_on(net, "binary").front(), tensor({1, 1}, {3840}), 3e-3));
}

TEST(OverlayLimits, UnusedLanesDoNotCostSmallValuesTheirPrecision) {
  check_on_all_images([](Draw& net) {
    const Value small = net(ops::Sigmoid, {net.input(net.data({1, 3, 12, 12}, -9, -8))});
    net.output(net.window(ops::Convolution, {small, net.constant(net.data({4, 3, 1, 1}, 1000, 2000))}));
    const Value large = net.with(ops::Maximum, net.random_input({1, 3, 12, 12}), 1024);
    const Value zero = net(ops::Add, {large, net.input(net.data({1, 3, 12, 12}, -1024, -1024))});
    return convolve(net, net(ops::Add, {zero, net.random_input({1, 3, 12, 12})}), 4, 1);
  });
}

TEST(OverlayLimits, OneChannelOfAWord) {
  check_on_all_images([](Draw& net) { return net.builder().slice(net.random_input({1, 4, 5, 5}), 1, 2, 3); });
}

TEST(OverlayLimits, OutputsMayBeInputsConstantsAndEachOther) {
  check_on_all_images([](Draw& net) {
    const Value x = net.output(net.random_input({2, 5, 6, 7}));
    net.output(net.reshape(x, {2, -1}));
    net.output(net.weights({3}));
    net.output(net.builder().slice(x, 1, 0, 5));
    const Value y = net.output(net.output(convolve(net, x, 11, 1)));
    net.output(net.reshape(y, {2, 6, 7, 11}));
    return net.builder().concat({y, x, y}, 1);
  });
}

TEST(OverlayLimits, PortsMayBeBytesOrHalves) {
  check_on_all_images([](Draw& net) {
    const Value x = net.output(net.builder().convert(net.input(net.data({1, 3, 12, 12}, 0, 256, u8)), f32));
    const Value y = net.builder().convert(net.input(net.data({1, 8, 12, 12}, -99, 99, f16)), f32);
    net.output(net(ops::Add, {convolve(net, net.with(ops::Subtract, x, 128), 8, 3), y}));
    return net.builder().convert(y, f16);
  });
}

TEST(OverlayLimits, SizesMayBeLeftOpen) {
  Draw net(0);
  const Value x = net(ops::Relu, {convolve(net, net.random_input({3, 4, 15, 9}, {0, 2, 3}), 12, 3, 2)});
  const Value pooled = net.window(ops::MaxPool, {x}, 1, {{"kernel", Ints{3, 3}}});
  net.output(net(ops::Multiply, {pooled, net.random_input({1, 12, 1, 1}, {0})}));
  net.output(fully_connected(net, net.mean(pooled, {2, 3}), 50));
  EXPECT_TRUE(is_accurate(run_on(net, "tiny"), net));
}

TEST(OverlayLimits, AFunctionWithNoValueIsAnErrorThatNamesItsLayer) {
  for (const auto& [op, input] : {std::pair{&ops::Exp, 12.0F}, {&ops::Sqrt, -1.0F}}) {
    Net net;
    const std::string layer = net.output(net(*op, {net.input(tensor({1, 2}, {1, input}))})).node->name();
    EXPECT_TRUE(fails_with([&] { run_on(net, "tiny"); }, {layer, "overflow"}));
  }
}

TEST(OverlayLimits, ANetworkLargerThanTheMemoryIsRefused) {
  Net net;
  net.output(net(ops::Relu, {net.graph.add_input({"x"}, {f32, {100'000, 8, 1000, 1000}})}));
  EXPECT_TRUE(fails_with([&] { program_of(net.graph, "tiny"); }, {"device memory", "64 MB"}));
}

Value over_channels(Draw& net, Value x) { return net(ops::Softmax, {x}, {{"axis", 1}}); }

TEST(OverlayLimits, ASoftmaxOverChannelsNeedsNoOtherBlock) {
  Draw net(0);
  const Value joined = net.builder().concat({net.random_input({2, 5, 3, 4}), net.random_input({2, 9, 3, 4})}, 1);
  net.output(net.reshape(over_channels(net, joined), {2, -1}));
  net.output(over_channels(net, net.reshape(joined, {2, -1})));
  EXPECT_TRUE(is_accurate(run_on(net, "softmax_only"), net));
}

TEST(OverlayLimits, MaskedLogitsCostTheOthersNoPrecision) {
  Draw net(0);
  const Value masked = net.input(net.data({3, 5}, -60'000, -50'000));
  net.output(over_channels(net, net.builder().concat({masked, net.random_input({3, 200})}, 1)));
  EXPECT_TRUE(is_accurate(run_on(net, "full_fp16"), net));
}

TEST(OverlayLimits, AChannelsLastInputAndAChannelShuffleCostNoInstruction) {
  const auto instructions = [](bool transposes) {
    Draw net(0);
    Value x = net.random_input(transposes ? Shape{2, 30, 20, 3} : Shape{2, 3, 30, 20});
    if (transposes) x = net(ops::Transpose, {x, net.integers({0, 3, 1, 2})});
    x = convolve(net, net(ops::Add, {x, net.weights({3, 1, 1})}), 64, 3);
    if (transposes) x = net(ops::Transpose, {net.reshape(x, {2, 4, 16, 30, 20}), net.integers({0, 2, 1, 3, 4})});
    net.output(convolve(net, net.reshape(x, {2, 64, 30, 20}), 8, 1));
    EXPECT_TRUE(is_accurate(run_on(net, "full_fp16"), net));
    return program_of(net.graph, "full_fp16")->instructions.size();
  };
  EXPECT_EQ(instructions(true), instructions(false));
}

}  // namespace
}  // namespace tercet::test::overlay
