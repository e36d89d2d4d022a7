#include "tests/conformance/conformance.hpp"

#include <hwy/targets.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>

#include "core/passes/graph_copy.hpp"
#include "core/runtime/device_registry.hpp"
#include "core/runtime/stage.hpp"
#include "tercet/plugin/axes.hpp"

namespace tercet::test {
namespace {

/// A copy that ends where a forbidden page starts, so that a vector which overshoots it faults.
Tensor guarded(const Tensor& tensor) {
  constexpr std::int64_t page = 1 << 16;
  const std::size_t usable = round_up(std::ssize(tensor.bytes()), page);
  auto* const start =
      static_cast<std::byte*>(mmap(nullptr, usable + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  mprotect(start + usable, page, PROT_NONE);
  std::byte* const data = start + usable - tensor.bytes().size();
  std::ranges::copy(tensor.bytes(), data);
  return {tensor.type(), tensor.shape(), data,
          std::shared_ptr<void>(start, [usable](void* mapping) { munmap(mapping, usable + page); })};
}

/// One way to run a net. A stage is driven directly, since the API would not give more threads than there are cores.
struct Way {
  std::string device;
  int threads;
  /// Highway's; 0 leaves the choice to it.
  std::int64_t target;
  /// Whether the device learns the inputs' sizes only when it runs.
  bool sizes_unknown = false;
  Precision precision = Precision::f32;
  /// For the GPU; empty leaves the choice to it.
  std::string tile{};
};

/// Rounding the operands of a few products in a row to 16 bits costs this much.
constexpr double half_tolerance = 4e-3;

std::string variable(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

const Device& find_device(const std::string& name) {
  static DeviceRegistry devices;
  return *devices.find(name);
}

/// The tensor cores' tiles run as PTX if the suite was started so, and otherwise in their plain form.
std::unique_ptr<Stage> compile(const Graph& graph, const Way& way) {
  static const std::string given = variable("TERCET_GPU_TENSOR_CORES");
  const std::string mode = way.tile.empty()                  ? given
                           : !way.tile.starts_with("tensor") ? "off"
                           : given == "ptx"                  ? given
                                                             : "plain";
  setenv("TERCET_GPU_TENSOR_CORES", mode.c_str(), 1);
  setenv("TERCET_GPU_TILE", way.tile.c_str(), 1);
  const std::shared_ptr<void> restore(nullptr, [](void*) {
    setenv("TERCET_GPU_TENSOR_CORES", given.c_str(), 1);
    unsetenv("TERCET_GPU_TILE");
  });
  return compile_device_stage(graph, find_device(way.device),
                              {.precision = way.precision, .streams = 1, .threads = way.threads});
}

bool takes_all(const std::string& device, const Graph& graph) {
  const Readers readers(graph);
  return std::ranges::all_of(graph.nodes(), [&](const Node* node) {
    return node->inputs.empty() || find_device(device).refusal(*node, readers, {}).empty();
  });
}

Graph with_unknown_sizes(const Graph& graph) {
  passes::GraphCopy copy(graph);
  for (const Node* node : graph.nodes()) {
    if (node->is(ops::Parameter)) {
      // The size of an index tuple decides a rank.
      PartialShape shape = node->output().shape();
      if (is_float(node->output().type())) std::ranges::fill(shape, Dim());
      copy.bind(node->output(), copy.add_input(*node, shape));
    } else {
      copy.copy(*node);
    }
  }
  return copy.finish();
}

bool has_products(const Graph& graph) {
  return std::ranges::any_of(graph.nodes(), [](const Node* node) { return node->op->macs != nullptr; });
}

std::vector<Way> cpu_ways(unsigned seed, const Graph& graph) {
  hwy::SetSupportedTargetsForTest(0);
  const int threads = std::array{1, 2, 3, 16}[seed % 4];
  std::vector<Way> ways{{"CPU", threads, 0}};
  for (const std::int64_t target : {HWY_AVX2, HWY_SSE2}) {
    if ((hwy::SupportedTargets() & target) != 0) ways.push_back({"CPU", ways.back().threads % 3 + 1, target});
  }
  ways[seed % ways.size()].sizes_unknown = true;
  if (has_products(graph)) {
    ways.push_back(ways[seed / 4 % ways.size()]);
    ways.back().precision = Precision::bfp16;
  }
  return ways;
}

std::vector<Way> gpu_ways(const std::string& device, const GpuShare& share, unsigned seed, const Graph& graph) {
  const auto tile = [&](const std::vector<std::string>& tiles) {
    return seed < share.rounds ? tiles[seed % tiles.size()] : "";
  };
  std::vector<Way> ways{{device, 1, 0, seed % 4 == 2, Precision::f32, tile(share.tiles)}};
  // Only what products read is stored as halves.
  if (has_products(graph)) {
    ways.push_back({device, 1, 0, seed % 4 == 3, Precision::f16, tile(share.half_tiles)});
  }
  return ways;
}

std::vector<LayerCounter> check_way(const Way& way, const Net& net, const std::vector<Tensor>& expected,
                                    double tolerance) {
  hwy::SetSupportedTargetsForTest(way.target);
  const Graph unsized = way.sizes_unknown ? with_unknown_sizes(net.graph) : Graph();
  const auto stage = compile(way.sizes_unknown ? unsized : net.graph, way);
  const auto runner = stage->create_runner();
  std::vector<Tensor> inputs(net.inputs.size());
  std::ranges::transform(net.inputs, inputs.begin(), guarded);
  const std::atomic<bool> cancelled = false;
  // The second run meets whatever the first left in the request's memory. Under a checker, which is slow, tensors
  // share no memory.
  const int runs = variable("TERCET_GPU_SEPARATE_BUFFERS") == "1" ? 1 : 2;
  for (int run = 0; run < runs; ++run) {
    std::vector<Tensor> outputs(expected.size());
    for (std::size_t index = 0; index < outputs.size(); ++index) {
      outputs[index] = guarded(expected[index]);
      std::ranges::fill(outputs[index].bytes(), expected[index].type() == boolean ? std::byte{1} : std::byte{0xFF});
    }
    runner->run(inputs, outputs, cancelled);
    for (std::size_t index = 0; index < outputs.size(); ++index) {
      EXPECT_TRUE(close(outputs[index], expected[index], tolerance)) << "output " << index << " of run " << run;
    }
  }
  hwy::SetSupportedTargetsForTest(0);
  return runner->counters();
}

/// Adds the names of the kernels that ran to `seen`.
void check_net(const Draw& net, const std::vector<Way>& ways, double tolerance, std::set<std::string>& seen) {
  if (!takes_all(ways.front().device, net.graph)) return;
  const std::vector<Tensor> expected = outputs_of(net.graph, net.inputs);
  for (const Way& way : ways) {
    SCOPED_TRACE(testing::Message() << "seed " << net.seed() << " on " << way.device << ", " << to_string(way.precision)
                                    << ", " << way.threads << " threads, target " << way.target << ' ' << way.tile
                                    << (way.sizes_unknown ? ", unsized: " : ": ") << ops_of(net.graph));
    const double limit = way.precision == Precision::f32 ? tolerance : half_tolerance;
    for (const LayerCounter& counter : check_way(way, net, expected, limit)) {
      EXPECT_NE(counter.kernel, reference_kernel_name) << counter.op;
      seen.insert(counter.kernel);
    }
  }
}

}  // namespace

void check_conformance(unsigned rounds, const std::set<std::string>& cpu_kernels, const GpuShare& gpu,
                       Value (*build)(Draw&), double tolerance) {
  const std::string factor = variable("TERCET_CONFORMANCE_FACTOR");
  const std::string only = variable("TERCET_CONFORMANCE_DEVICE");
  for (const std::string& device : only.empty() ? std::vector<std::string>{"CPU", "GPU"} : std::vector{only}) {
    const bool on_cpu = device == "CPU";
    const bool on_gpu = device.starts_with("GPU");
    const unsigned count = (on_gpu ? gpu.rounds : rounds) * (factor.empty() ? 1 : std::stoul(factor));
    std::set<std::string> seen;
    for (unsigned seed = 0; seed < count && !testing::Test::HasFailure(); ++seed) {
      Draw net(seed, on_gpu && gpu.common_links && seed < gpu.rounds);
      net.output(build(net));
      const Way plain{device, 1, 0, seed % 2 == 1};
      check_net(net,
                on_cpu   ? cpu_ways(seed, net.graph)
                : on_gpu ? gpu_ways(device, gpu, seed, net.graph)
                         : std::vector{plain},
                tolerance, seen);
    }
    for (const std::string& kernel : on_cpu ? cpu_kernels : on_gpu ? gpu.kernels : std::set<std::string>()) {
      const auto next = seen.lower_bound(kernel);
      EXPECT_TRUE(next != seen.end() && next->starts_with(kernel)) << kernel << " never ran on " << device;
    }
  }
}

}  // namespace tercet::test
