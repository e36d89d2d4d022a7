// Seeded layers and graphs on the emulator, against the reference kernels.
#include <cstdlib>

#include "tests/plugins/fpga_dla/compiler/checks.hpp"

namespace tercet::test::overlay {
namespace {

/// The tiny image, which has to slice the most, takes half of the nets. Half as many again try other arithmetic.
void check_nets(unsigned rounds, Value (*build)(Draw&), bool needs_every_block = false) {
  if (const char* factor = std::getenv("TERCET_CONFORMANCE_FACTOR")) rounds *= std::stoul(factor);
  for (unsigned seed = 0; seed < rounds && !testing::Test::HasFailure(); ++seed) {
    std::vector images{seed % 2 == 0       ? "tiny"
                       : needs_every_block ? "full_fp16"
                       : seed % 4 == 1     ? "large_fp16"
                                           : "small_fp16"};
    if (!needs_every_block && seed % 4 < 2) images.push_back(seed % 2 == 0 ? "narrow" : "one_bit");
    for (const char* image : images) {
      const Draw net = net_for(image, seed, build);
      if (!has_blocks_for(net, image)) continue;
      EXPECT_TRUE(compiles_well(net, image)) << "seed " << seed << " on " << image;
    }
  }
}

Value any_image(Draw& net) { return random_image(net, net.width(), net.chance(5) ? 40 : 12); }

/// What the crossbar may do behind a layer.
Value with_tail(Draw& net, Value x) {
  for (std::int64_t count = net.between(0, 3); count > 0; --count) {
    x = net.chance() ? random_activation(net, x) : random_arithmetic(net, x);
  }
  return x.rank() > 2 && net.chance(4) ? net.pick({random_pool, random_reduction})(net, x) : x;
}

TEST(OverlayCompiler, Convolutions) {
  check_nets(120, [](Draw& net) { return with_tail(net, random_convolution(net, any_image(net))); });
}

TEST(OverlayCompiler, FirstLayers) {
  check_nets(40, [](Draw& net) {
    Value x = net.input(net.data({net.between(1, 3), net.between(1, 4), net.between(12, 50), net.between(12, 50)}));
    if (net.chance()) {
      x = net(*net.pick({&ops::Add, &ops::Subtract}), {x, net.weights({x.shape()[1].value(), 1, 1})});
    }
    return net.chance() ? random_convolution(net, x) : convolve(net, x, 20, net.pick({3, 7, 11}), net.pick({1, 2, 4}));
  });
}

TEST(OverlayCompiler, Deconvolutions) {
  check_nets(60,
             [](Draw& net) { return with_tail(net, random_deconvolution(net, random_image(net, net.width(), 9))); });
}

TEST(OverlayCompiler, FullyConnectedLayers) {
  check_nets(40, [](Draw& net) {
    const Value x = net.chance() ? net(ops::Relu, {random_image(net, net.width(), 8)})
                                 : net.input(net.data({net.pick({1, 7, 100}), net.pick({1, 30, 700, 5000})}));
    return with_tail(net, fully_connected(net, x, net.pick({10, 130})));
  });
}

TEST(OverlayCompiler, Pools) {
  check_nets(100, [](Draw& net) {
    const Value x = net.chance() ? any_image(net) : random_activation(net, any_image(net));
    return with_tail(net, net.pick({random_pool, random_pool, random_reduction})(net, x));
  });
}

TEST(OverlayCompiler, ResponseNorms) {
  check_nets(40, [](Draw& net) { return random_response_norm(net, with_tail(net, any_image(net))); });
}

TEST(OverlayCompiler, ActivationsAndArithmetic) {
  check_nets(100,
             [](Draw& net) { return with_tail(net, random_arithmetic(net, random_activation(net, any_image(net)))); });
}

TEST(OverlayCompiler, DataMovement) {
  check_nets(160, [](Draw& net) {
    Value x = random_movement(net, random_image(net, net.width(), 10));
    if (net.chance()) x = random_activation(net, x);
    return net.chance() ? random_movement(net, x) : convolve(net, x, 9, 1);
  });
}

constexpr bool with_every_block = true;

TEST(OverlayCompiler, Softmaxes) {
  check_nets(
      80,
      [](Draw& net) {
        if (net.chance(3)) {
          const double most = net.pick({1.0, 12.0, 60'000.0});
          return random_softmax(
              net, net.input(net.data({net.pick({1, 7}), net.pick({1, 10, 32, 1000, 3072})}, -most, most)));
        }
        const Value y = random_softmax(net, net.with(ops::Multiply, any_image(net), 5));
        return net.chance() ? y : convolve(net, y, 9, 1);
      },
      with_every_block);
}

TEST(OverlayCompiler, TransposesAndReshapes) {
  check_nets(
      200,
      [](Draw& net) {
        const Value y = random_shuffle(net, any_image(net));
        const bool is_image = y.rank() == 3 || y.rank() == 4;
        return is_image && y.shape()[1].value() < 500 && net.chance() ? convolve(net, y, 9, 3) : y;
      },
      with_every_block);
}

TEST(OverlayCompiler, Graphs) { check_nets(120, random_graph); }

/// With no crossbar block, and narrow weights: whatever it accepts must compile, with the CPU doing the rest.
TEST(OverlayCompiler, GraphsBesideTheCpuOnTheBareImage) {
  for (unsigned seed = 0; seed < 60; ++seed) {
    Draw net(seed);
    net.output(random_graph(net));
    const std::vector<Tensor> expected = outputs_of(net.graph, net.inputs);
    const std::vector<Tensor> outputs = run_on(net, "bare", "HETERO:FPGA,CPU");
    for (std::size_t index = 0; index < outputs.size(); ++index) {
      EXPECT_TRUE(close(outputs[index], expected[index], 0.1)) << "seed " << seed << ": " << ops_of(net.graph);
    }
  }
}

}  // namespace
}  // namespace tercet::test::overlay
