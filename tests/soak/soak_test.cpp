// The API under load, on every device. `./run test` runs this briefly, and `./run soak` in full, with sanitizers.
#include <malloc.h>
#include <tbb/parallel_for.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <optional>
#include <thread>

#include "tests/soak/workload.hpp"

namespace tercet::soak {
namespace {

namespace fs = std::filesystem;

struct FromCallback {};

void on_threads(int count, const std::function<void(int)>& work) {
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int thread = 0; thread < count; ++thread) threads.emplace_back([&, thread] { EXPECT_NO_THROW(work(thread)); });
}

/// Makes the request run again and again, with other sizes each time, up to `side`.
void start_endless_runs(InferRequest& request, const Tensor& first, int side = 32) {
  request.set_input(0, first);
  request.set_callback([&request, side, number = 0](std::exception_ptr error) mutable {
    if (error) return;
    EXPECT_TRUE(is_answered(request));
    ++number;
    request.set_input(0, question(number, 1, 1 + number % side, 1 + number / side % side));
    request.start_async();
  });
  request.start_async();
}

class OnEachDevice : public testing::TestWithParam<Setting> {
 protected:
  static CompiledModel compile(const Core& core = {}) {
    return core.compile_model(make_model(), GetParam().device, GetParam().options);
  }
};
using Threads = OnEachDevice;
using Memory = OnEachDevice;
INSTANTIATE_TEST_SUITE_P(, Threads, testing::ValuesIn(settings()), testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(, Memory, testing::ValuesIn(settings()), testing::PrintToStringParamName());

/// Asks the questions from `next` to `end`, in turn in every way that a request can run. Gives how many were answered.
int ask(InferRequest request, int next, int end) {
  int answered = 0;
  const auto pose = [&] {
    // Now and then one is large enough for helper threads.
    request.set_input(0, next % 499 == 0 ? question(next, 2, 32, 40) : question(next, 1, 1 + next % 3));
    ++next;
  };
  const auto check = [&] {
    EXPECT_TRUE(is_answered(request));
    ++answered;
  };
  const auto check_and_go_on = [&](std::exception_ptr error) {
    ASSERT_FALSE(error);
    check();
    if (next == end || next % 8 == 0) throw FromCallback();
    pose();
    request.start_async();
  };
  for (int way = 0; next < end; way = (way + 1) % 4) {
    pose();
    request.set_callback({});
    if (way == 0) {
      request.infer();
    } else if (way == 1) {
      request.start_async();
      request.wait();
    } else if (way == 2) {
      request.start_async();
      std::this_thread::yield();
      request.cancel();
      try {
        request.wait();
      } catch (const Cancelled&) {
        request.infer();
      }
    } else {
      request.set_callback(check_and_go_on);
      request.start_async();
      EXPECT_THROW(request.wait(), FromCallback);
      continue;
    }
    check();
  }
  return answered;
}

TEST_P(Threads, EachRequestGetsItsOwnAnswer) {
  constexpr int threads = 32;
  const int share = count_of(100'000, 1'600) / threads;
  const Core core;
  const std::array models{compile(core), compile(core)};
  std::atomic<int> answered = 0;
  on_threads(threads, [&](int thread) {
    answered += ask(models[thread % 2].create_infer_request(), thread * share, (thread + 1) * share);
  });
  EXPECT_EQ(answered, threads * share);
}

TEST(ThreadsOnTheCpu, GetTheBitsThatOneAloneGetsFromManyKindsOfLayer) {
  constexpr int threads = 32;
  const Core core;
  const std::vector<DeviceInfo> devices = core.devices();
  for (const Precision precision : std::ranges::find(devices, "CPU", &DeviceInfo::name)->precisions) {
    for (const char* const file : {"classifier.xml", "sequence.xml"}) {
      const Model model = core.read_model(fs::path(TERCET_STORED) / file);
      for (const Hint hint : {Hint::latency, Hint::throughput}) {
        const CompiledModel alone = core.compile_model(model, "CPU", {.hint = hint, .precision = precision});
        const CompiledModel shared = core.compile_model(model, "CPU", alone.options());
        std::vector<std::string> results(count_of(320, threads));
        on_threads(threads, [&](int thread) {
          InferRequest request = shared.create_infer_request();
          for (int number = thread; number < std::ssize(results); number += threads) {
            results[number] = outputs_for(number, shared, request);
          }
        });
        InferRequest request = alone.create_infer_request();
        for (int number = 0; number < std::ssize(results); ++number) {
          ASSERT_TRUE(results[number] == outputs_for(number, alone, request)) << file << ' ' << to_string(precision);
        }
      }
    }
  }
}

TEST(ThreadsOnTheOverlay, TakeTurnsWithDifferentImages) {
  const Core core;
  const std::array images{"small_fp16", "large_fp16", ""};
  const int share = count_of(200, 20);
  on_threads(2 * images.size(), [&](int thread) {
    const CompiledModel compiled = core.compile_model(make_model(), "FPGA.emulator", {.image = images[thread / 2]});
    EXPECT_EQ(ask(compiled.create_infer_request(), thread * share, (thread + 1) * share), share);
  });
}

TEST_P(Threads, ObjectsGoInAnyOrderWithRequestsInFlight) {
  std::array order{0, 1, 2, 3, 4};
  do {
    std::optional<Core> core(std::in_place);
    std::optional<Model> model = make_model();
    std::optional compiled = core->compile_model(*model, GetParam().device, GetParam().options);
    auto looping = std::make_unique<InferRequest>(compiled->create_infer_request());
    InferRequest replaced = compiled->create_infer_request();
    const auto held = std::make_shared<Tensor>(question(7));
    const Tensor& first = *held;
    start_endless_runs(*looping, {f32, first.shape(), first.bytes().data(), held});
    start_endless_runs(replaced, {f32, first.shape(), first.bytes().data(), held});
    const std::array<std::function<void()>, 5> endings{[&] { core.reset(); }, [&] { model.reset(); },
                                                       [&] { compiled.reset(); }, [&] { looping.reset(); },
                                                       [&] { replaced = InferRequest(nullptr); }};
    for (const int index : order) {
      endings[index]();
      std::this_thread::sleep_for(std::chrono::microseconds(100 * index));
    }
    ASSERT_EQ(held.use_count(), 1);
  } while (std::ranges::next_permutation(order).found);
}

/// One of the ways in which a model is loaded, by `round`.
CompiledModel load(const Core& core, const Setting& setting, const Folder& folder, int round) {
  CompileOptions options = setting.options;
  if (round % 4 == 0) return core.import_model(folder.path / "m.tercet");
  if (round % 4 == 1) options.cache_dir = folder.path / "cache";
  if (round % 4 < 3) return core.compile_model(folder.path / "m.xml", setting.device, options);
  Model model = core.read_model(folder.path / "m.xml");
  model.reshape({{"x", {1, channels, 32 - round % 32, 32 - round / 32 % 32}}});
  return core.compile_model(model, setting.device, options);
}

void use_once(const CompiledModel& compiled, int number) {
  const PartialShape& shape = compiled.inputs()[0].shape;
  InferRequest request = compiled.create_infer_request();
  request.set_input(0, question(number, 1, shape[2].value_or(2), shape[3].value_or(2)));
  request.start_async();
  request.wait();
  EXPECT_TRUE(is_answered(request));
}

void save(const Core& core, const Model& model, const Setting& setting, const Folder& folder) {
  model.save(folder.path / "m.xml");
  core.export_model(model, folder.path / "m.tercet", setting.device, setting.options);
}

TEST_P(Threads, ShareACoreAModelAndACache) {
  const Folder folder;
  const Model model = make_model();
  save(Core(), model, GetParam(), folder);
  const Core core;
  on_threads(8, [&](int thread) {
    for (int round = thread; round < count_of(160, 32); round += 8) {
      use_once(load(core, GetParam(), folder, round + round / 8), round);
      use_once(core.compile_model(model, GetParam().device, GetParam().options), round);
    }
  });
}

TEST_P(Threads, ServeTheApplicationsOwnTasks) {
  const CompiledModel compiled = compile();
  std::array requests{compiled.create_infer_request(), compiled.create_infer_request()};
  // Threads of their own, since ThreadSanitizer would not see TBB's fork in this file.
  on_threads(2, [&](int thread) {
    InferRequest& request = requests[thread];
    for (int round = 0; round < count_of(20, 2); ++round) {
      const auto context = std::make_unique<tbb::task_group_context>();
      const auto run = [&](int /*task*/) {
        context->cancel_group_execution();
        request.set_input(0, question(round, 2, 32, 40));
        request.infer();
        EXPECT_TRUE(is_answered(request));
      };
      tbb::parallel_for(0, 1, run, *context);
    }
  });
}

/// Made before any plugin is loaded, so destroyed after the plugins' and drivers' own static objects.
struct Outliving : std::vector<InferRequest> {
  ~Outliving() {
    if (!empty()) std::this_thread::sleep_for(std::chrono::milliseconds(30));
  }
} outliving_main;

void exit_with_requests(const CompiledModel& compiled) {
  outliving_main.push_back(compiled.create_infer_request());
  outliving_main.push_back(compiled.create_infer_request());
  outliving_main[0].set_input(0, question(1));
  outliving_main[0].infer();
  outliving_main[1].set_input(0, question(2, 1, 1, 1));
  outliving_main[1].infer();
  start_endless_runs(outliving_main[1], question(3, 1, 1, 1), 32);
  std::exit(0);
}

TEST_P(Threads, RequestsMayOutliveMain) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(exit_with_requests(compile()), testing::ExitedWithCode(0), "^$");
}

struct Footprint {
  std::int64_t resident_kb = 0;
  std::int64_t allocated_kb = 0;
  std::int64_t open_files = 0;
  std::int64_t threads = 0;

  static Footprint now() {
    const auto count = [](const char* folder) { return std::distance(fs::directory_iterator(folder), {}); };
    std::int64_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages >> pages;
    return {pages * getpagesize() / 1024, mallinfo().uordblks / 1024, count("/proc/self/fd"), count("/proc/self/task")};
  }
};

/// The second half of the steps must add next to nothing to the process.
void expect_to_level_off(int steps, const std::function<void(int)>& step) {
  malloc_trim(0);  // Or what earlier tests have freed would hide some growth.
  for (int index = 0; index < steps / 2; ++index) step(index);
  const Footprint half = Footprint::now();
  for (int index = steps / 2; index < steps; ++index) step(index);
  const Footprint end = Footprint::now();
  std::cout << "kB after " << steps / 2 << " and " << steps << ": resident " << half.resident_kb << ' '
            << end.resident_kb << ", allocated " << half.allocated_kb << ' ' << end.allocated_kb << '\n';
  EXPECT_LT(end.allocated_kb, half.allocated_kb + 1024);
  // The gaps in the heap take longer to settle. A sanitizer's heap, which `mallinfo` does not see, is not the users'.
  if (end.allocated_kb > 0) {
    EXPECT_LT(end.resident_kb, half.resident_kb + 8192);
  }
  EXPECT_LE(end.open_files, half.open_files);
  // TBB starts its threads when it first needs them.
  EXPECT_LE(end.threads, half.threads + std::thread::hardware_concurrency());
}

TEST_P(Memory, LevelsOffOverShapes) {
  InferRequest request = compile().create_infer_request();
  expect_to_level_off(count_of(10'000, 2'400), [&](int step) {
    // Each of 10 x 25 x 40 once, the largest first and then in no order.
    const int shape = step * 7'919 % 10'000;
    request.set_input(0, question(step, 10 - shape % 10, 25 - shape / 10 % 25, 40 - shape / 250));
    request.infer();
    ASSERT_TRUE(is_answered(request));
  });
}

TEST_P(Memory, LevelsOffOverLoads) {
  const Folder folder;
  save(Core(), make_model(), GetParam(), folder);
  expect_to_level_off(count_of(1'000, 40),
                      [&](int round) { use_once(load(Core(), GetParam(), folder, round), round); });
}

}  // namespace
}  // namespace tercet::soak
