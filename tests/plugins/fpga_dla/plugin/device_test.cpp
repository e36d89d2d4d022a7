// The device FPGA through the application's interface.
#include <cstdlib>
#include <future>

#include "tercet/plugin/recurrent.hpp"
#include "tercet/plugin/text.hpp"
#include "tests/support/net.hpp"
#include "tests/support/run_graph.hpp"

namespace tercet::test {
namespace {

constexpr double half_tolerance = 3e-3;
const CompileOptions tiny{.image = TERCET_TEST_IMAGES "/tiny"};

/// Batch, height and width are left open. With `split`, a LogSoftmax stands between the two convolutions.
struct Convolutions {
  explicit Convolutions(std::int64_t channels, bool split = false) {
    const Value first = net.convolution(net.random_input({1, channels, 6, 6}, {0, 2, 3}));
    const Value second =
        net.convolution(split ? net(ops::LogSoftmax, {first}, {{"axis", 1}}) : net(ops::Relu, {first}));
    net.output(net(ops::Add, {first, second}));
  }

  CompiledModel compile(Core& core, std::string_view device = "FPGA", const CompileOptions& options = tiny) const {
    return core.compile_model(Model(optimize(net.graph), "test"), device, options);
  }

  testing::AssertionResult is_right(const Tensor& output, const Tensor& input) const {
    return close(output, outputs_of(net.graph, {input})[0], half_tolerance);
  }

  Net net;
};

TEST(FpgaDevice, IsTheEmulatorWhereThereIsNoBoard) {
  Core core;
  const Convolutions model(3);
  const CompiledModel compiled = model.compile(core, "fpga", {});
  EXPECT_EQ(compiled.device(), "FPGA.emulator");
  InferRequest request = compiled.create_infer_request();
  EXPECT_TRUE(model.is_right(run_request(request, model.net.inputs)[0], model.net.inputs[0]));
  const LayerCounter counter = request.counters().front();
  ASSERT_TRUE(counter.overlay);
  EXPECT_EQ(counter.overlay->image + ' ' + counter.overlay->cycles_from, compiled.options().image + " model");
  EXPECT_EQ(counter.time.count(), 0);
}

TEST(FpgaDevice, GivesTimesAsCyclesAtTheImagesClock) {
  Core core;
  const Convolutions model(3);
  InferRequest request = model.compile(core, "FPGA", {.profiling = true, .image = tiny.image}).create_infer_request();
  run_request(request, model.net.inputs);
  std::int64_t macs = 0;
  for (const LayerCounter& counter : request.counters()) {
    EXPECT_EQ(counter.time.count(), 20 * counter.overlay->cycles) << "at 50 MHz";
    EXPECT_GE(counter.overlay->cycles * counter.overlay->multipliers, counter.macs);
    macs += counter.macs;
  }
  EXPECT_EQ(macs, 2 * 6 * 6 * 3 * 3 * 9);
}

/// An LSTM for any number of steps.
struct Lstm {
  explicit Lstm(double scale) {
    const Value x = net.random_input({1, 5, 40}, {1});
    const Builder build = net.builder();
    const Value zeros = zero_state(build, x, 1, 24);
    const auto weights = [&](const Shape& shape) { return net.with(ops::Multiply, net.weights(shape), scale); };
    net.output(
        net(ops::LSTMSequence,
            {x, zeros, zeros, full_lengths(build, x), weights({1, 96, 40}), weights({1, 96, 24}), weights({1, 96})},
            {{"hidden_size", 24}}));
  }

  /// Checks the result, and gives the bytes of weights that the request read.
  std::int64_t run(InferRequest& request, std::int64_t steps) const {
    const Tensor input = random_tensor({1, steps, 40}, steps);
    EXPECT_TRUE(close(run_request(request, {input})[0], outputs_of(net.graph, {input})[0], half_tolerance));
    std::int64_t bytes = 0;
    for (const LayerCounter& counter : request.counters()) bytes += counter.overlay ? counter.overlay->weight_bytes : 0;
    return bytes;
  }

  Net net;
};

TEST(FpgaDevice, KeepsRecurrentWeightsOnChipUntilAnotherModelRuns) {
  Core core;
  const std::array models{Lstm(0.1), Lstm(0.05)};
  const auto request_for = [&](const Lstm& model) {
    return core.compile_model(Model(optimize(model.net.graph), "test"), "FPGA", {.image = "recurrent_fp16"})
        .create_infer_request();
  };
  InferRequest first = request_for(models[0]);
  InferRequest second = request_for(models[1]);
  for (const std::int64_t steps : {5, 5, 9, 5, 9}) EXPECT_EQ(models[0].run(first, steps), 0);
  EXPECT_EQ(models[1].run(second, 5), 0);
  EXPECT_GE(models[0].run(first, 5), 2 * 96 * (40 + 24));
  EXPECT_EQ(models[0].run(first, 9), 0);
  EXPECT_GT(models[1].run(second, 5), 0);
}

TEST(FpgaDevice, ServesManyModelsImagesThreadsAndSizesAtOnce) {
  Core core;
  const std::array models{Convolutions(3), Convolutions(10)};
  const std::array compiled{models[0].compile(core),
                            models[1].compile(core, "FPGA", {.streams = 2, .image = "small_fp16"})};
  std::vector<std::future<void>> threads;
  threads.reserve(4);
  for (unsigned thread = 0; thread < 4; ++thread) {
    threads.push_back(std::async(std::launch::async, [&, thread] {
      const Convolutions& model = models[thread % 2];
      InferRequest request = compiled[thread % 2].create_infer_request();
      for (unsigned turn = 0; turn < 12; ++turn) {
        const Shape shape{1 + turn % 2, model.net.inputs[0].shape()[1], 4 + turn % 3, 5};
        const Tensor input = random_tensor(shape, 100 * thread + turn);
        EXPECT_TRUE(model.is_right(run_request(request, {input})[0], input));
      }
    }));
  }
  for (std::future<void>& thread : threads) thread.get();
}

/// The board's tests run this too, with their own images.
TEST(FpgaDevice, TakesTurnsBetweenImagesWhileBothModelsLive) {
  const char* const pair = std::getenv("TERCET_TEST_IMAGE_PAIR");
  const std::string both = pair != nullptr ? pair : tiny.image + ",small_fp16";
  const std::vector<std::string_view> images = split_list(both);
  Core core;
  const std::array models{Convolutions(3), Convolutions(4)};
  std::vector<InferRequest> requests;
  for (const std::size_t turn : {0, 0, 1, 1, 0}) {
    if (turn == requests.size()) {
      requests.push_back(
          models[turn].compile(core, "FPGA", {.image = std::string(images[turn])}).create_infer_request());
    }
    const std::vector<Tensor>& inputs = models[turn].net.inputs;
    EXPECT_TRUE(models[turn].is_right(run_request(requests[turn], inputs)[0], inputs[0]));
  }
}

TEST(FpgaDevice, SharesAsynchronousRequestsWithTheCpu) {
  Core core;
  const Convolutions model(5, true);
  const CompiledModel compiled = model.compile(core, "HETERO:FPGA,CPU");
  ASSERT_EQ(compiled.optimal_request_count(), 2);
  std::vector<InferRequest> requests;
  for (unsigned seed = 0; seed < 8; ++seed) {
    requests.push_back(compiled.create_infer_request());
    requests.back().set_input(0, random_tensor({1, 5, 8, 8}, seed));
    requests.back().start_async();
  }
  for (InferRequest& request : requests) {
    request.wait();
    EXPECT_TRUE(model.is_right(request.output(0), request.input(0)));
    std::string devices;
    for (const LayerCounter& counter : request.counters()) {
      if (!devices.ends_with(counter.device)) devices += ' ' + counter.device;
    }
    EXPECT_EQ(devices, " FPGA.emulator CPU FPGA.emulator");
  }
}

TEST(FpgaDevice, RunsAgainAfterAnOverflowOrACancel) {
  Core core;
  const Convolutions model(8);
  InferRequest request = model.compile(core).create_infer_request();
  const auto running = [&](double size) {
    return [&, size] { run_request(request, {random_tensor({1, 8, 6, 6}, 0, size / 2, size)}); };
  };
  EXPECT_TRUE(fails_with(running(60000), {"layer 'n", "overflows"}));
  EXPECT_TRUE(fails_with(running(1e6), {"layer 'n", "input '", "does not fit"}));

  request.set_input(0, random_tensor({64, 8, 64, 64}, 1));
  request.start_async();
  request.cancel();
  EXPECT_THROW(request.wait(), Cancelled);
  EXPECT_TRUE(model.is_right(run_request(request, model.net.inputs)[0], model.net.inputs[0]));
}

TEST(FpgaDevice, PassesInputsAndConstantsThroughUnrounded) {
  Net net;
  const Value x = net.random_input({1, 3, 4, 4});
  const Value y = net.convolution(x);
  for (const Value output : {x, net.weights({5}), net.input(tensor<std::int64_t>({1}, {1LL << 40})), y, y})
    net.output(output);
  const std::vector<Tensor> expected = outputs_of(net.graph, net.inputs);
  const std::vector<Tensor> got = run_graph(std::move(net.graph), net.inputs, "FPGA", tiny);
  for (std::size_t port = 0; port < 5; ++port)
    EXPECT_TRUE(close(got[port], expected[port], port < 3 ? 0 : half_tolerance));
}

TEST(FpgaDevice, TakesABatchOfNothing) {
  Core core;
  InferRequest request = Convolutions(3).compile(core).create_infer_request();
  EXPECT_EQ(run_request(request, {Tensor(f32, {0, 3, 6, 6})})[0].shape(), (Shape{0, 3, 6, 6}));
}

}  // namespace
}  // namespace tercet::test
