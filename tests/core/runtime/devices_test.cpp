// AUTO, MULTI, TBB's arenas, and what a device's `Store` keeps, on mock devices.
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>
#include <unistd.h>

#include <algorithm>
#include <future>
#include <latch>
#include <set>

#include "tercet/plugin/forget.hpp"
#include "tercet/plugin/turns.hpp"
#include "tercet/tercet.hpp"
#include "tests/core/runtime/mock_device.hpp"
#include "tests/support/net.hpp"

namespace tercet::test {
namespace {

using namespace std::chrono_literals;
namespace fs = std::filesystem;

/// The first one added hides the machine's own GPUs.
std::shared_ptr<MockDevice> add_gpu(Core& core, const std::string& name, double gflops = 50'000, bool real = true) {
  auto gpu = std::make_shared<MockDevice>(DeviceInfo{.name = name,
                                                     .precisions = {Precision::f32, Precision::f16},
                                                     .has_own_memory = true,
                                                     .is_real_gpu = real,
                                                     .peak_gflops = gflops});
  core.add_device(gpu);
  return gpu;
}

/// tanh(x * weights), for square matrices.
Model product(std::int64_t size) {
  Net net;
  net.output(net(ops::Tanh, {net(ops::MatMul, {net.random_input({size, size}), net.weights({size, size})})}));
  return {std::move(net.graph), "product"};
}

Tensor result_of(const CompiledModel& compiled, unsigned seed = 1) {
  InferRequest request = compiled.create_infer_request();
  request.set_input(0, random_tensor(to_shape(compiled.inputs()[0].shape), seed));
  request.infer();
  return request.output(0);
}

bool has(const std::string& text, std::string_view part) { return text.find(part) != std::string::npos; }

TEST(Auto, TakesTheFastestRealGpuOnlyForAModelThatGains) {
  Core core;
  add_gpu(core, "GPU.0", 1e6, false);
  const Model large = product(512);
  const CompileOptions one_thread{.threads = 1};
  EXPECT_EQ(core.compile_model(large, "AUTO").device(), "CPU");
  EXPECT_EQ(core.compile_model(large, "auto").device_reason(), "there is no real GPU");

  add_gpu(core, "GPU.1", 50);
  EXPECT_EQ(core.compile_model(large, "AUTO", one_thread).device(), "CPU");
  add_gpu(core, "GPU.2", 5000);
  add_gpu(core, "GPU.3");
  EXPECT_EQ(core.compile_model(large, "AUTO", one_thread).device(), "GPU.3");
  EXPECT_EQ(core.query_model(large, "AUTO", one_thread).front().device, "GPU.3");
  EXPECT_EQ(core.compile_model(large, "AUTO:GPU.2,CPU", one_thread).device(), "GPU.2");

  const CompiledModel small = core.compile_model(product(8), "AUTO");
  EXPECT_EQ(small.device(), "CPU");
  EXPECT_TRUE(has(small.device_reason(), "ms on GPU.3")) << small.device_reason();
  EXPECT_EQ(small.options().precision, Precision::f32);
  EXPECT_EQ(core.compile_model(product(8), "AUTO", {.precision = Precision::f16}).device(), "GPU.3");
  EXPECT_EQ(core.compile_model(product(8), "CPU").device_reason(), "");
}

TEST(Auto, PassesOverAGpuThatRefusesOrFails) {
  Core core;
  const auto partial = add_gpu(core, "GPU.0");
  partial->refused = &ops::Tanh;
  partial->leaves_rest = true;
  add_gpu(core, "GPU.1")->on_compile = [](const Graph& /*graph*/, Store& /*store*/) { throw Error("no memory"); };
  const CompiledModel compiled = core.compile_model(product(512), "AUTO", {.threads = 1});
  EXPECT_EQ(compiled.device(), "CPU");
  for (const char* part : {"GPU.0 cannot take it", "no such block", "GPU.1 cannot take it", "no memory"}) {
    EXPECT_TRUE(has(compiled.device_reason(), part)) << compiled.device_reason();
  }
}

TEST(Multi, RunsOnAllDevicesAtOnceAndGivesEachRequestItsOwnResult) {
  Core core;
  // Neither device ends its first run before the other has started one.
  std::array<std::promise<void>, 2> started;
  std::array<std::once_flag, 2> once;
  for (const int index : {0, 1}) {
    add_gpu(core, "GPU." + std::to_string(index))->on_plan = [&, index](Store& /*store*/) {
      std::call_once(once[index], [&] {
        started[index].set_value();
        EXPECT_EQ(started[1 - index].get_future().wait_for(100s), std::future_status::ready);
      });
    };
  }
  const Model model = product(8);
  const CompiledModel multi = core.compile_model(model, "multi:gpu.0, GPU.1");
  EXPECT_EQ(multi.device(), "MULTI:GPU.0,GPU.1");
  EXPECT_EQ(multi.optimal_request_count(), 2);

  std::vector<InferRequest> requests;
  for (unsigned seed = 0; seed < 16; ++seed) {
    requests.emplace_back(multi.create_infer_request()).set_input(0, random_tensor({8, 8}, seed));
    requests.back().start_async();
  }
  std::set<std::string> devices;
  for (unsigned seed = 0; seed < requests.size(); ++seed) {
    requests[seed].wait();
    EXPECT_TRUE(close(requests[seed].output(0), result_of(core.compile_model(model, "REFERENCE"), seed)));
    devices.insert(requests[seed].counters().front().device);
  }
  EXPECT_EQ(devices, (std::set<std::string>{"GPU.0", "GPU.1"}));
  requests[0].infer();
  EXPECT_EQ(requests[0].counters().front().device, "GPU.0");
}

TEST(Multi, SaysWhatIsWrong) {
  Core core;
  add_gpu(core, "GPU.0")->refused = &ops::Tanh;
  const auto compile = [&](std::string_view device, const CompileOptions& options = {}) {
    return [&core, device, options] { core.compile_model(product(4), device, options); };
  };
  EXPECT_TRUE(fails_with(compile("MULTI"), {"needs its devices"}));
  EXPECT_TRUE(fails_with(compile("MULTI:CPU,cpu"), {"CPU twice"}));
  EXPECT_TRUE(fails_with(compile("MULTI:CPU,GPU"), {"product", "GPU.0 cannot run", "no such block"}));
  EXPECT_TRUE(fails_with(compile("MULTI:CPU", {.affinity = {{"n1", "CPU"}}}), {"affinity is for HETERO"}));
  EXPECT_TRUE(fails_with([&] { add_gpu(core, "gpu.0"); }, {"'gpu.0' already"}));
}

TEST(Threads, StayInTheApplicationsArena) {
  Core core;
  const auto gpu = add_gpu(core, "GPU.0");
  int arena_size = 0;
  gpu->on_plan = [&](Store& /*store*/) { arena_size = tbb::this_task_arena::max_concurrency(); };
  const CompiledModel outside = core.compile_model(product(64), "GPU");
  tbb::task_arena(1).execute([&] {
    EXPECT_EQ(core.compile_model(product(64), "CPU").options().threads, 1);
    result_of(outside);
  });
  EXPECT_EQ(arena_size, 1);

  // Tasks of the application share one stream, and none may wait for it while its own thread holds it.
  const CompiledModel compiled = core.compile_model(product(128), "CPU");
  const Tensor expected = result_of(compiled);
  tbb::parallel_for(0, 200, [&](int /*task*/) { EXPECT_TRUE(close(result_of(compiled), expected)); });
}

TEST(Threads, FinishTheirWorkInsideACancelledTaskOfTheApplication) {
  const Tensor ones = random_tensor({5 << 20}, 0, 1, 2, u8);
  tbb::task_group_context context;
  const auto copy_unaligned = [&](int /*task*/) {
    context.cancel_group_execution();
    const Tensor copy = ones.region(1, i32, {1 << 20});
    EXPECT_EQ(std::ranges::count(copy.data<int>(), 0x01010101), 1 << 20);
  };
  tbb::parallel_for(0, 1, copy_unaligned, context);
}

TEST(Streams, ARequestThatWaitsForOneCanBeCancelledOrDestroyed) {
  for (const char* const device : {"GPU", "MULTI:GPU"}) {
    Core core;
    std::latch taken(1);
    std::latch released(1);
    add_gpu(core, "GPU.0")->on_plan = [&](Store& /*store*/) {
      taken.count_down();
      released.wait();
    };
    const CompiledModel compiled = core.compile_model(product(4), device);
    const std::jthread holder([&] { result_of(compiled); });
    taken.wait();
    {
      InferRequest request = compiled.create_infer_request();
      request.input(0);
      const auto start = [&] {
        request.start_async();
        EXPECT_FALSE(request.wait_for(5ms));
      };
      start();
      request.cancel();
      EXPECT_THROW(request.wait(), Cancelled);
      start();
    }
    released.count_down();
  }
}

TEST(Streams, AThreadThatNeverPausesCannotKeepOne) {
  constexpr int most_runs = 2000;
  Turns turns(1);
  const std::atomic<bool> cancelled = false;
  std::atomic<int> runs = 0;
  const std::jthread eager([&](const std::stop_token& stop) {
    while (!stop.stop_requested() && runs < most_runs) {
      const Turns::Turn turn(turns, cancelled);
      ++runs;
      std::this_thread::sleep_for(2ms);
    }
  });
  for (int served = 0; served < 20; ++served) {
    for (const int seen = runs; runs == seen && seen < most_runs;) std::this_thread::yield();
    const Turns::Turn turn(turns, cancelled);
  }
  EXPECT_LT(runs, most_runs);
}

TEST(Weights, AreFreedOnceTheDeviceForgetsThemAndNoModelHasThem) {
  Core core;
  const std::vector<float> elements(512 * 512);
  auto owner = std::make_shared<int>();
  const std::weak_ptr<int> held = owner;
  Net net;
  net.output(net(ops::MatMul,
                 {net.random_input({2, 512}), net.constant({f32, {512, 512}, elements.data(), std::move(owner)})}));
  Model model(std::move(net.graph), "product");
  EXPECT_TRUE(close(result_of(core.compile_model(model)), result_of(core.compile_model(model, "REFERENCE"))));

  std::vector<bool> freed;
  add_gpu(core, "GPU.0")->on_compile = [&](const Graph& graph, Store& /*store*/) {
    forget_constants(graph);
    freed.push_back(held.expired());
  };
  core.compile_model(model, "GPU");
  core.compile_model(std::move(model), "GPU");
  EXPECT_EQ(freed, (std::vector{false, true}));
}

/// A device that keeps one thing of each kind, and notes which it had to make.
class Keeping : public testing::Test {
 protected:
  Keeping() {
    gpu->on_compile = [this](const Graph& /*graph*/, Store& store) {
      pack(store, "weights");
      build(store, Store::Scope::graph, "program");
      build(store, Store::Scope::device, "kernel");
    };
    gpu->on_plan = [this](Store& store) { pack(store, "late"); };
  }
  ~Keeping() override { fs::remove_all(folder); }

  void pack(Store& store, const std::string& key) {
    const Tensor expected = random_tensor({5}, key.size());
    const auto fill = [&](const Tensor& to) {
      made += key + ' ';
      std::ranges::copy(expected.bytes(), to.bytes().begin());
    };
    EXPECT_TRUE(close(store.packed(key, {}, f32, {5}, fill), expected, 0));
  }

  void build(Store& store, Store::Scope scope, const std::string& key) {
    const auto bytes = std::as_bytes(std::span(key));
    if (const Tensor kept = store.find(scope, key)) {
      EXPECT_TRUE(std::ranges::equal(kept.bytes(), bytes));
      return;
    }
    made += key + ' ';
    store.keep(scope, key, bytes);
  }

  std::string made_for(const CompiledModel& compiled) {
    result_of(compiled);
    return std::exchange(made, "");
  }

  Core core;
  std::shared_ptr<MockDevice> gpu = add_gpu(core, "GPU.0");
  fs::path folder = fs::path(testing::TempDir()) / ("tercet-keeping-" + std::to_string(getpid()));
  std::string made;
  const std::string everything = "weights program kernel late ";
};

TEST_F(Keeping, TheCacheSharesOnlyWhatIsTheDevices) {
  const auto made_with_cache = [&](std::int64_t size, Precision precision = Precision::f32) {
    return made_for(core.compile_model(product(size), "GPU", {.precision = precision, .cache_dir = folder}));
  };
  EXPECT_EQ(made_with_cache(4), everything);
  EXPECT_EQ(made_with_cache(4), "");
  EXPECT_EQ(made_with_cache(5), "weights program late ");
  EXPECT_EQ(made_with_cache(4, Precision::f16), "weights program late ");
  gpu->driver = "2.0";
  EXPECT_EQ(made_with_cache(4), everything);
  for (const fs::directory_entry& part : fs::directory_iterator(folder / "parts")) fs::resize_file(part, 70);
  EXPECT_EQ(made_with_cache(4), "kernel late ");
  EXPECT_EQ(made_with_cache(4), "");
  EXPECT_EQ(made_for(core.compile_model(product(4), "GPU")), everything);
}

TEST_F(Keeping, AnExportedModelStandsAloneAndRecompilesForAnotherDriver) {
  fs::create_directories(folder);
  const fs::path file = folder / "product.tercet";
  const Tensor expected = result_of(core.compile_model(product(4), "REFERENCE"));
  core.export_model(product(4), file, "MULTI:GPU,CPU");
  made.clear();
  EXPECT_TRUE(core.import_model(file).was_precompiled());
  EXPECT_EQ(core.import_model(file).device(), "MULTI:GPU.0,CPU");
  EXPECT_TRUE(core.compile_model(file, "CPU").was_precompiled());
  EXPECT_EQ(made, "");

  gpu->driver = "2.0";
  const CompiledModel recompiled = core.import_model(file);
  EXPECT_FALSE(recompiled.was_precompiled());
  EXPECT_TRUE(close(result_of(recompiled), expected));
  EXPECT_EQ(made, everything);
}

}  // namespace
}  // namespace tercet::test
