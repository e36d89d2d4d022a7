// Unknown sizes: plans, their cache, and the cuts where sizes depend on data.
#include <malloc.h>

#include <algorithm>

#include "tercet/plugin/arena_layout.hpp"
#include "tests/support/net.hpp"
#include "tests/support/run_graph.hpp"

namespace tercet::test {
namespace {

class Shapes : public testing::TestWithParam<const char*> {
 protected:
  static InferRequest request_for(Net& net) {
    return Core().compile_model(Model(std::move(net.graph), "test"), GetParam()).create_infer_request();
  }
};

INSTANTIATE_TEST_SUITE_P(Devices, Shapes, testing::Values("CPU", "REFERENCE"));

TEST_P(Shapes, AReshapeFollowsTheValuesOfItsTargetInput) {
  Net net;
  const Value x = net.random_input({12});
  net.output(net(ops::Relu,
                 {net(ops::Reshape, {x, net.input(tensor<std::int64_t>({2}, {3, 4}))}, {{"special_zero", false}})}));
  InferRequest request = request_for(net);
  const Tensor target(i64, {2});
  for (const Shape& shape : {Shape{3, 4}, Shape{6, 2}, Shape{3, 4}, Shape{1, 12}}) {
    std::ranges::copy(shape, target.data<std::int64_t>().begin());
    EXPECT_EQ(run_request(request, {net.inputs[0], target})[0].shape(), shape);
  }
  EXPECT_TRUE(
      fails_with([&] { run_request(request, {net.inputs[0], tensor<std::int64_t>({2}, {5, 5})}); }, {"test", "'n0'"}));
  EXPECT_EQ(run_request(request, {net.inputs[0], target})[0].shape(), (Shape{1, 12}));
}

TEST_P(Shapes, SizesMayDependOnComputedData) {
  Net net;
  const Value x = net.random_input({5}, {0});
  const Value places = net.output(net(ops::NonZero, {net.with(ops::Greater, x, 0)}));
  const Value positive = net(ops::Gather, {x, net.reshape(places, {-1}), net.builder().integer(0)});
  net.output(net.with(ops::Multiply, positive, 2));
  const Value count = net.builder().convert(net(ops::ReduceMax, {x, net.integers({0})}), i64);
  net.output(net(ops::Range, {net.builder().integer(0), count, net.builder().integer(1)}, {{"output_type", i64}}));
  InferRequest request = request_for(net);

  std::vector<Tensor> outputs = run_request(request, {tensor({4}, {3, -1, 2, 0})}, 3);
  EXPECT_TRUE(close(outputs[0], tensor<std::int64_t>({1, 2}, {0, 2})));
  EXPECT_TRUE(close(outputs[1], tensor({2}, {6, 4})));
  EXPECT_TRUE(close(outputs[2], tensor<std::int64_t>({3}, {0, 1, 2})));
  outputs = run_request(request, {tensor({4}, {-3, -1, -2, 0})}, 3);
  EXPECT_EQ(outputs[0].shape(), (Shape{1, 0}));
  EXPECT_EQ(outputs[1].shape(), Shape{0});
  EXPECT_EQ(outputs[2].shape(), Shape{0});
}

TEST_P(Shapes, AnOperandMayBroadcastAFusedResult) {
  Net net;
  const Value product = net(ops::MatMul, {net.random_input({1, 2}, {0}), net.constant(tensor({2, 2}, {1, 2, 3, 4}))});
  net.output(net(ops::Relu, {net(ops::Add, {product, net.random_input({1, 2}, {0})})}));
  InferRequest request = request_for(net);
  EXPECT_TRUE(close(run_request(request, {tensor({1, 2}, {1, 1}), tensor({2, 2}, {1, -9, 2, 3})})[0],
                    tensor({2, 2}, {5, 0, 6, 9})));
  EXPECT_TRUE(close(run_request(request, {tensor({1, 2}, {1, 1}), tensor({1, 2}, {1, 1})})[0], tensor({1, 2}, {5, 7})));
  EXPECT_EQ(run_request(request, {Tensor(f32, {0, 2}), tensor({1, 2}, {1, 1})})[0].shape(), (Shape{0, 2}));
}

TEST_P(Shapes, OutputsMayBeInputsConstantsShapesOrRepeated) {
  Net net;
  const Value x = net.output(net.random_input({2}, {0}));
  net.output(net.scalar(7));
  net.output(net(ops::ShapeOf, {x}));
  net.output(net.output(net(ops::Negative, {x})));
  InferRequest request = request_for(net);
  const std::vector<Tensor> outputs = run_request(request, {tensor({3}, {1, 2, 3})}, 5);
  EXPECT_TRUE(close(outputs[0], tensor({3}, {1, 2, 3})));
  EXPECT_TRUE(close(outputs[1], tensor({}, {7})));
  EXPECT_TRUE(close(outputs[2], tensor<std::int64_t>({1}, {3})));
  EXPECT_TRUE(close(outputs[3], tensor({3}, {-1, -2, -3})));
  EXPECT_TRUE(close(outputs[4], outputs[3]));
}

TEST_P(Shapes, MemoryLevelsOffOverTenThousandSizes) {
  Net net;
  const Value x = net.random_input({1, 1}, {0, 1});
  net.output(net.mean(net(ops::Add, {x, net.builder().convert(net.sizes(x, {1}), f32)}), {0, 1}, false));
  InferRequest request = request_for(net);
  int early = 0;
  for (std::int64_t size = 0; size < 10'000; ++size) {
    const std::int64_t columns = size % 100 + 1;
    ASSERT_TRUE(close(run_request(request, {Tensor::zeros(f32, {100 - size / 100, columns})})[0],
                      tensor({}, {static_cast<float>(columns)})));
    if (size == 1000) early = mallinfo().uordblks;
  }
  EXPECT_LT(mallinfo().uordblks, early + 200'000);
}

TEST(ArenaLayout, BuffersInUseTogetherNeverOverlap) {
  for (unsigned seed = 0; seed < 50; ++seed) {
    const Ints draws = to_integers(random_tensor({60, 2}, seed, 0, 1000, i64));
    std::vector<BufferLife> lives;
    lives.reserve(60);
    for (std::size_t buffer = 0; buffer < 60; ++buffer) {
      lives.push_back(
          {static_cast<std::size_t>(draws[2 * buffer]), buffer / 2, buffer / 2 + draws[2 * buffer + 1] % 5});
    }
    const ArenaLayout layout = lay_out_arena(lives, 64);
    EXPECT_LT(layout.bytes, 16'000U);
    for (std::size_t b = 0; b < lives.size(); ++b) {
      EXPECT_EQ(layout.offsets[b] % 64, 0U);
      EXPECT_LE(layout.offsets[b] + lives[b].bytes, layout.bytes);
      for (std::size_t a = 0; a < b; ++a) {
        EXPECT_TRUE(lives[a].last < lives[b].first || layout.offsets[a] + lives[a].bytes <= layout.offsets[b] ||
                    layout.offsets[b] + lives[b].bytes <= layout.offsets[a]);
      }
    }
  }
}

}  // namespace
}  // namespace tercet::test
