// What the conformance suite does not reach: requests, changing sizes, faults, the range of halves, and fusion.
#include <algorithm>
#include <cmath>

#include "core/runtime/device_registry.hpp"
#include "core/runtime/stage.hpp"
#include "tests/support/net.hpp"
#include "tests/support/run_graph.hpp"

namespace tercet::test {
namespace {

/// A net on the GPU. Its layers share the conformance suite's programs as far as they can.
class OnGpu {
 public:
  OnGpu(Value (*build)(Net&), Precision precision = Precision::f32) {
    net.output(build(net));
    Net twin;
    twin.output(build(twin));
    compiled.emplace(Core().compile_model(Model(std::move(twin.graph), "test"), "GPU",
                                          {.hint = Hint::throughput, .precision = precision, .profiling = true}));
    request.emplace(compiled->create_infer_request());
  }

  Tensor run(const std::vector<Tensor>& inputs) { return run_request(*request, inputs).front(); }
  testing::AssertionResult is_right(const std::vector<Tensor>& inputs, double tolerance = 1e-5) {
    return close(run(inputs), outputs_of(net.graph, inputs).front(), tolerance);
  }
  /// The ops of the last run's launches.
  std::string launches() const {
    std::string ops;
    for (const LayerCounter& counter : request->counters()) {
      if (counter.kernel != "view" && counter.kernel != "add_parts") ops += (ops.empty() ? "" : " ") + counter.op;
      EXPECT_TRUE(counter.macs == 0 || counter.time.count() > 0);
    }
    return ops;
  }

  Net net;
  std::optional<CompiledModel> compiled;
  std::optional<InferRequest> request;
};

Tensor filled(const Shape& shape, double value) { return random_tensor(shape, 0, value, value); }
Value dense(Net& net, Value x, std::int64_t columns) {
  return net(ops::MatMul,
             {x, net.constant(random_tensor({x.shape().back().value(), columns}, net.graph.nodes().size()))});
}

/// One layer of a transformer, of any length.
Value encoder(Net& net) {
  const Value x = net.random_input({1, 5, 32}, {1});
  const auto heads = [&] {
    const Value projected = net(ops::Add, {dense(net, x, 32), net.weights({32})});
    return net.transpose(net.reshape(projected, {0, 0, 4, 8}), {0, 2, 1, 3});
  };
  const Value mixed = net(ops::ScaledDotProductAttention, {heads(), heads(), heads(), net.scalar(0), net.scalar(0.05)});
  const Value sum = net(ops::Add, {dense(net, net.reshape(net.transpose(mixed, {0, 2, 1, 3}), {0, 0, 32}), 32), x});
  return net(ops::Multiply, {net(ops::MVN, {sum, net.integers({2})}, {{"eps", 1e-5}}), net.weights({32})});
}

TEST(Gpu, AnEncoderLayerIsFourLaunchesAtAnyLength) {
  OnGpu gpu(encoder);
  // The first plans come back after the request's memory has moved.
  for (const std::int64_t length : {5, 1, 70, 0, 300, 5, 70}) {
    EXPECT_TRUE(gpu.is_right({random_tensor({1, length, 32}, length)})) << length;
  }
  EXPECT_EQ(gpu.launches(), "Parameter MatMul ScaledDotProductAttention MatMul MVN Result");
}

TEST(Gpu, SiblingConvolutionsAreOneLaunch) {
  OnGpu gpu([](Net& net) {
    const Value x = net.random_input({1, 4, 6, 6});
    const auto branch = [&](std::int64_t channels, std::int64_t side) {
      const Value y = net.window(ops::Convolution, {x, net.weights({channels, 4, side, side})}, side / 2);
      const Value rectified = net(ops::Relu, {net(ops::Add, {y, net.weights({1, channels, 1, 1})})});
      return net.window(ops::MaxPool, {rectified}, 0, {{"kernel", Ints{2, 2}}});
    };
    return net.builder().concat({branch(8, 1), branch(8, 3), branch(16, 1)}, 1);
  });
  EXPECT_TRUE(gpu.is_right(gpu.net.inputs));
  EXPECT_EQ(
      std::ranges::count_if(gpu.request->counters(), [](const LayerCounter& counter) { return counter.macs > 0; }), 2);
}

TEST(Gpu, ALinkMayTurnOutToBroadcastTheProduct) {
  OnGpu gpu([](Net& net) {
    return net(ops::Add, {dense(net, net.random_input({3, 8}, {0}), 4), net.random_input({3, 4}, {0})});
  });
  for (const auto& [rows, other_rows] : {std::pair{3, 3}, {1, 6}, {6, 1}, {1, 0}}) {
    EXPECT_TRUE(gpu.is_right({random_tensor({rows, 8}, 1), random_tensor({other_rows, 4}, 2)})) << rows << other_rows;
  }
}

TEST(Gpu, RequestsInFlightKeepTheirOwnOutputs) {
  const OnGpu gpu(encoder);
  std::vector<InferRequest> requests;
  const auto input = [](std::int64_t number) { return random_tensor({1, 20 + number, 32}, number); };
  for (std::int64_t number = 0; number < 6; ++number) {
    requests.push_back(gpu.compiled->create_infer_request());
    requests.back().set_input(0, input(number));
  }
  for (InferRequest& request : requests) request.start_async();
  for (std::int64_t number = 0; InferRequest& request : requests) {
    request.wait();
    EXPECT_TRUE(close(request.output(0), outputs_of(gpu.net.graph, {input(number++)}).front()));
  }
}

TEST(Gpu, LargeInputsGoInPieces) {
  OnGpu gpu([](Net& net) { return net(ops::Add, {net.random_input({1 << 20}, {0}), net.random_input({1}, {0})}); });
  for (const std::int64_t size : {1 << 20, (2 << 20) + 5})
    EXPECT_TRUE(gpu.is_right({random_tensor({size}, 1), filled({size}, 2)}));
}

TEST(Gpu, MoreAxesThanOneLaunchWalks) {
  OnGpu gpu([](Net& net) {
    const Value x = net.transpose(net.random_input({2, 3, 2, 3, 2, 3, 2, 3}), {7, 5, 3, 1, 6, 4, 2, 0});
    return net(ops::Gather, {x, net.integers({1, 0, -1}), net.builder().integer(3)});
  });
  EXPECT_TRUE(gpu.is_right(gpu.net.inputs, 0));
}

TEST(Gpu, AFaultNamesItsLayerAndSparesTheNextRun) {
  OnGpu gpu([](Net& net) {
    const Value indices =
        net(ops::Divide, {net.input(tensor<std::int64_t>({1}, {2})), net.input(tensor<std::int64_t>({1}, {1}))});
    return net(ops::Gather, {net.constant(tensor<std::int64_t>({3}, {1, 2, 1LL << 40})), indices, net.integers({0})});
  });
  const auto run = [&](std::int64_t a, std::int64_t b) {
    return gpu.run({tensor<std::int64_t>({1}, {a}), tensor<std::int64_t>({1}, {b})});
  };
  EXPECT_TRUE(fails_with([&] { run(1LL << 33, 1); }, {"(Gather)", "index 8589934592 is out of range", "size 3"}));
  EXPECT_TRUE(fails_with([&] { run(1, 0); }, {"'n0' (Divide)", "divided by zero"}));
  EXPECT_EQ(to_integers(run(-1, 2)), Ints{1LL << 40});
}

TEST(Gpu, HalvesAreSummedAndNormalisedInF32) {
  OnGpu sum(
      [](Net& net) { return net(ops::MatMul, {net.random_input({1, 1024}), net.constant(filled({1024, 4}, 10))}); },
      Precision::f16);
  EXPECT_TRUE(close(sum.run({filled({1, 1024}, 10)}), filled({1, 4}, 102400), 0));
  OnGpu norm(
      [](Net& net) {
        const Value x = dense(net, net.random_input({1, 4}), 8);
        const Value spread = net(ops::Sqrt, {net.mean(net(ops::Multiply, {x, x}), {1})});
        return dense(net, net(ops::Divide, {x, spread}), 4);
      },
      Precision::f16);
  EXPECT_TRUE(norm.is_right({filled({1, 4}, 900)}, 5e-3));
}

TEST(Gpu, HalvesNeverOverflowSilently) {
  OnGpu gpu(
      [](Net& net) {
        return dense(net, net(ops::MatMul, {net.random_input({1, 8}), net.constant(filled({8, 4}, 100))}), 4);
      },
      Precision::f16);
  EXPECT_TRUE(gpu.is_right({filled({1, 8}, 81)}, 2e-3));
  EXPECT_TRUE(fails_with([&] { gpu.run({filled({1, 8}, 82)}); }, {"(MatMul)", "past the range of f16"}));
  const auto huge_weights = [](Net& net) {
    return net(ops::MatMul, {net.random_input({1, 8}), net.constant(filled({8, 4}, 1e5))});
  };
  EXPECT_TRUE(fails_with([&] { OnGpu(huge_weights, Precision::f16); }, {"(MatMul)", "the weight 100000"}));
}

/// Gives this text for every tile that it is asked for.
class TunedStore final : public Store {
 public:
  explicit TunedStore(std::string_view tile) : tile_(Tensor::copy_of(u8, {std::ssize(tile)}, tile.data())) {}
  Tensor find(Scope /*scope*/, std::string_view /*key*/) override { return tile_; }
  void keep(Scope /*scope*/, std::string_view /*key*/, std::span<const std::byte> /*bytes*/) override { ++kept; }

  std::atomic<int> kept = 0;

 private:
  Tensor tile_;
};

/// The text is also what the store gives for a program's binary, which the driver must refuse.
TEST(Gpu, AStoredTileIsUsedAndARefusedBinaryIsRebuilt) {
  Net net;
  net.output(net(ops::SoftSign, {dense(net, net.random_input({1, 8}), 4)}));
  auto store = std::make_shared<TunedStore>("vector_product/2");
  DeviceRegistry devices;
  const auto stage = compile_device_stage(net.graph, *devices.find("GPU"), {.streams = 1, .threads = 1},
                                          [&](const Device&, const CompileOptions&) { return store; });
  const auto runner = stage->create_runner();
  std::vector<Tensor> outputs(1);
  runner->run(net.inputs, outputs, false);
  EXPECT_TRUE(close(outputs[0], outputs_of(net.graph, net.inputs)[0]));
  EXPECT_EQ(runner->counters()[1].kernel, "vector_product/2");
  EXPECT_GE(store->kept, 2);
}

}  // namespace
}  // namespace tercet::test
