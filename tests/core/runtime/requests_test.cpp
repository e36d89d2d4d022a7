// The application API: tensors, requests, threads and their errors.
#include <pthread.h>

#include <algorithm>
#include <future>
#include <optional>
#include <thread>

#include "tests/support/allocations.hpp"
#include "tests/support/net.hpp"
#include "tests/support/run_graph.hpp"

namespace tercet::test {
namespace {

using namespace std::chrono_literals;

constexpr std::int64_t side = 96;

/// y = 2x, through enough work to use every thread.
Model doubling_model(int layers = 1) {
  Graph graph;
  const Builder builder(graph, {"double"});
  const Tensor identity = Tensor::zeros(f32, {side, side});
  for (std::int64_t row = 0; row < side; ++row) identity.data<float>()[row * (side + 1)] = 1;
  const Value x = graph.add_input({"x", "alias"}, {f32, {Dim(), side}});
  const Value weights = builder.constant(identity);
  Value y = x;
  for (int layer = 0; layer < layers; ++layer) y = builder(ops::MatMul, {y, weights});
  graph.add_output({"y"}, builder(ops::Add, {y, x}));
  return {std::move(graph), "doubling.xml"};
}

InferRequest doubling_request(const CompileOptions& options = {}, int layers = 1) {
  return Core().compile_model(doubling_model(layers), "cpu", options).create_infer_request();
}

Tensor filled(float value, std::int64_t rows = side) {
  Tensor result(f32, {rows, side});
  std::ranges::fill(result.data<float>(), value);
  return result;
}

bool all_equal(const Tensor& tensor, float value) {
  return std::ranges::count(tensor.data<float>(), value) == std::ssize(tensor.data<float>());
}

TEST(Request, ReadsAndWritesTheCallersMemory) {
  std::vector<float> in(side, 3);
  std::vector<float> out(side);
  InferRequest request = doubling_request();
  request.set_tensor("alias", Tensor(f32, {1, side}, in.data()));
  request.set_tensor("y", Tensor(f32, {1, side}, out.data()));
  in[1] = 5;
  request.infer();
  EXPECT_EQ(out[0], 6);
  EXPECT_EQ(out[1], 10);

  request.set_input(0, filled(1, 2));
  EXPECT_TRUE(fails_with([&] { request.infer(); }, {"doubling.xml", "output 'y'", "[2,96]", "[1,96]"}));
}

TEST(Request, AnOutputMayBeTheNextInput) {
  InferRequest request = doubling_request();
  run_request(request, {filled(1)});
  request.set_input(0, request.output(0));
  request.infer();
  request.infer();
  EXPECT_TRUE(all_equal(request.output(0), 8));
}

TEST(Tensor, NoTensorHasNoElementsToCopy) {
  EXPECT_TRUE(fails_with([] { Tensor().clone(); }, {"no tensor to copy"}));
  EXPECT_TRUE(fails_with([] { Tensor::copy_of(f32, {2}, nullptr); }, {"no tensor to copy"}));
  EXPECT_EQ(Tensor::copy_of(f32, {0}, nullptr).size(), 0);
  EXPECT_FALSE(Tensor().converted(i32));
}

TEST(Request, MisuseIsNamed) {
  InferRequest request = doubling_request();
  EXPECT_TRUE(fails_with([&] { request.infer(); }, {"doubling.xml", "input 'x' was not set"}));
  EXPECT_TRUE(fails_with([&] { request.set_tensor("z", filled(0)); }, {"'z'", "'x'", "'y'"}));
  EXPECT_TRUE(fails_with([&] { request.set_tensor("x", Tensor(f32, {1, 5})); }, {"input 'x'", "[?,96]", "[1,5]"}));
  EXPECT_TRUE(fails_with([&] { request.set_tensor("x", Tensor(i32, {1, side})); }, {"f32", "i32"}));
  EXPECT_TRUE(fails_with([&] { request.output(0); }, {"output 'y'", "unknown sizes"}));
  EXPECT_TRUE(fails_with([&] { request.input(1); }, {"no input 1"}));
  EXPECT_TRUE(fails_with([] { Core().compile_model(doubling_model(), "TPU"); }, {"'TPU'", "'CPU'", "'REFERENCE'"}));
  EXPECT_TRUE(fails_with([] { doubling_request({.precision = Precision::f16}); }, {"CPU", "'f16'", "'f32'"}));
  EXPECT_TRUE(fails_with([] { Tensor(f32, {2}).data<int>(); }, {"f32", "i32"}));
  EXPECT_TRUE(fails_with([] { Tensor(f32, {1 << 30, 1 << 30}); }, {"limit"}));
}

TEST(Request, AnIndexPastTheEndNamesItsLayerFromAnyThread) {
  Net net;
  const Tensor indices = Tensor::zeros(i64, {4000});
  net.output(net(ops::Gather, {net.weights({3, 64}), net.input(indices), net.integers({0})}));
  InferRequest request = Core().compile_model(Model(std::move(net.graph), "test")).create_infer_request();
  indices.data<std::int64_t>().back() = 3;
  EXPECT_TRUE(fails_with([&] { run_request(request, {indices}); }, {"(Gather)", "index 3"}));
  indices.data<std::int64_t>().back() = -1;
  EXPECT_EQ(run_request(request, {indices})[0].shape(), (Shape{4000, 64}));
}

TEST(Request, AWarmRunAllocatesNothing) {
  InferRequest request = doubling_request({.threads = 1}, 3);
  const Tensor input = filled(1);
  run_request(request, {input});
  const std::size_t before = allocation_count();
  request.set_input(0, input);
  request.infer();
  EXPECT_EQ(allocation_count(), before);
}

TEST(Request, CountersNameLayersAndKernels) {
  InferRequest request = doubling_request({.profiling = true});
  run_request(request, {filled(1)});
  const std::vector<LayerCounter> counters = request.counters();
  ASSERT_EQ(counters.size(), 1U);
  EXPECT_EQ(counters[0].layers, Layers{"double"});
  EXPECT_EQ(counters[0].op + " " + counters[0].kernel + " " + counters[0].device, "MatMul gemm CPU");
  EXPECT_EQ(counters[0].macs, side * side * side);
  EXPECT_GT(counters[0].time.count(), 0);
}

TEST(Request, ThreadsShareACompiledModel) {
  for (const Hint hint : {Hint::latency, Hint::throughput}) {
    const CompiledModel compiled = Core().compile_model(doubling_model(), "CPU", {.hint = hint});
    std::atomic<int> wrong = 0;
    std::vector<std::jthread> threads;
    threads.reserve(8);
    for (int thread = 0; thread < 8; ++thread) {
      threads.emplace_back([&, thread] {
        InferRequest request = compiled.create_infer_request();
        for (int run = 0; run < 100; ++run) {
          const auto value = static_cast<float>(thread * 100 + run);
          request.set_input(0, filled(value, 1 + run));
          if (run % 2 == 0) {
            request.infer();
          } else {
            request.start_async();
            request.wait();
          }
          if (!all_equal(request.output(0), 2 * value)) ++wrong;
        }
      });
    }
    threads.clear();
    EXPECT_EQ(wrong, 0);
  }
}

TEST(Request, HintsShareOutTheAllowedThreads) {
  const auto options_for = [](const CompileOptions& asked) {
    return Core().compile_model(doubling_model(), "CPU", asked).options();
  };
  const int allowed = options_for({}).threads;
  EXPECT_EQ(options_for({}).streams, 1);
  EXPECT_EQ(options_for({.hint = Hint::throughput}).streams, allowed);
  EXPECT_EQ(options_for({.streams = 9999, .threads = 9999}).threads, allowed);
}

TEST(AsyncRequest, ACallbackMayStartItsRequestAgain) {
  InferRequest request = doubling_request();
  request.set_input(0, filled(1));
  int runs = 0;
  request.set_callback([&](std::exception_ptr error) {
    if (error || ++runs == 5) return;
    request.set_input(0, request.output(0).clone());
    request.start_async();
  });
  request.start_async();
  request.wait();
  EXPECT_EQ(runs, 5);
  EXPECT_TRUE(all_equal(request.output(0), 32));
}

TEST(AsyncRequest, ACancelBetweenTwoRunsOfALoopStopsTheSecond) {
  InferRequest request = doubling_request();
  request.set_input(0, filled(1));
  std::vector<bool> failed;
  request.set_callback([&](std::exception_ptr error) {
    failed.push_back(error != nullptr);
    if (failed.size() == 1) request.cancel();
    if (failed.size() < 3) request.start_async();
  });
  request.start_async();
  request.wait();
  EXPECT_EQ(failed, (std::vector{false, true, false}));
}

TEST(AsyncRequest, ErrorsReachTheCallbackAndWait) {
  InferRequest request = doubling_request();
  bool told = false;
  request.set_callback([&](std::exception_ptr error) { told = error != nullptr; });
  request.start_async();
  EXPECT_TRUE(fails_with([&] { request.wait(); }, {"was not set"}));
  EXPECT_TRUE(told);

  request.set_input(0, filled(1));
  request.set_callback([](std::exception_ptr) { throw std::logic_error("from the callback"); });
  request.start_async();
  EXPECT_THROW(request.wait(), std::logic_error);
}

TEST(AsyncRequest, AQueuedRequestIsBusyAndCanBeCancelledOrDestroyed) {
  const CompiledModel compiled = Core().compile_model(doubling_model());
  std::promise<void> release;
  InferRequest blocker = compiled.create_infer_request();
  blocker.set_input(0, filled(1));
  blocker.set_callback([&](std::exception_ptr) { release.get_future().wait(); });
  blocker.start_async();

  InferRequest request = compiled.create_infer_request();
  request.set_input(0, filled(2));
  request.start_async();
  EXPECT_FALSE(request.wait_for(1ms));
  EXPECT_TRUE(fails_with([&] { request.set_input(0, filled(3)); }, {"still running"}));
  request.cancel();
  {
    InferRequest dropped = compiled.create_infer_request();
    dropped.set_callback([](std::exception_ptr) { ADD_FAILURE() << "a destroyed request called back"; });
    dropped.start_async();
  }
  release.set_value();
  EXPECT_THROW(request.wait(), Cancelled);
  request.start_async();
  request.wait();
  EXPECT_TRUE(all_equal(request.output(0), 4));
}

TEST(AsyncRequest, CancelStopsARunInProgress) {
  InferRequest request = doubling_request({}, 200);
  request.set_input(0, filled(1, 2000));
  const std::jthread canceller([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::sleep_for(1ms)) request.cancel();
  });
  // However the threads are scheduled, one of the cancels soon falls inside a run.
  EXPECT_THROW(for (int run = 0; run < 1000; ++run) request.infer(), Cancelled);
}

TEST(AsyncRequest, AssigningOverItWaitsForItsCallback) {
  InferRequest request = doubling_request();
  InferRequest next = doubling_request();
  std::promise<void> called;
  request.set_input(0, filled(1));
  request.set_callback([&](std::exception_ptr) {
    called.set_value();
    std::this_thread::sleep_for(20ms);
    EXPECT_NO_THROW(EXPECT_TRUE(all_equal(request.output(0), 2)));
  });
  request.start_async();
  called.get_future().wait();
  request = std::move(next);
}

TEST(AsyncRequest, DestroyingAQueuedOneLetsGoOfItsTensorsAtOnce) {
  const CompiledModel compiled = Core().compile_model(doubling_model());
  std::promise<void> release;
  InferRequest blocker = compiled.create_infer_request();
  blocker.set_callback([&](std::exception_ptr) { release.get_future().wait(); });
  blocker.start_async();

  const auto memory = std::make_shared<std::vector<float>>(side);
  std::optional queued = compiled.create_infer_request();
  queued->set_input(0, Tensor(f32, {1, side}, memory->data(), memory));
  queued->start_async();
  queued.reset();
  EXPECT_EQ(memory.use_count(), 1);
  release.set_value();
}

/// No thread can start while each wants a stack larger than the address space.
void set_stack_size(std::size_t bytes) {
  pthread_attr_t attributes;
  pthread_getattr_default_np(&attributes);
  pthread_attr_setstacksize(&attributes, bytes);
  pthread_setattr_default_np(&attributes);
  pthread_attr_destroy(&attributes);
}

TEST(AsyncRequest, ASystemWithNoThreadToSpareGivesAnError) {
  InferRequest request = doubling_request({.threads = 1});
  request.set_input(0, filled(1));
  set_stack_size(std::size_t{1} << 60U);
  EXPECT_TRUE(fails_with([&] { request.start_async(); }, {"cannot start a thread"}));
  set_stack_size(std::size_t{8} << 20U);
  request.start_async();
  request.wait();
  EXPECT_TRUE(all_equal(request.output(0), 2));
}

TEST(AsyncRequest, ACallbackMayDestroyTheLastOwnerOfItsModel) {
  std::optional<InferRequest> request = doubling_request();
  std::promise<void> started;
  std::promise<bool> result;
  request->set_input(0, filled(1));
  request->set_callback([&](std::exception_ptr) {
    started.get_future().wait();
    const bool right = all_equal(request->output(0), 2);
    request.reset();
    result.set_value(right);
  });
  request->start_async();
  started.set_value();
  EXPECT_TRUE(result.get_future().get());
}

}  // namespace
}  // namespace tercet::test
