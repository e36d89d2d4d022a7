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
};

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

std::vector<Way> ways_for(unsigned seed) {
  hwy::SetSupportedTargetsForTest(0);
  const int threads = std::array{1, 2, 3, 16}[seed % 4];
  std::vector<Way> ways{{"CPU", threads, 0}};
  for (const std::int64_t target : {HWY_AVX2, HWY_SSE2}) {
    if ((hwy::SupportedTargets() & target) != 0) ways.push_back({"CPU", ways.back().threads % 3 + 1, target});
  }
  ways[seed % ways.size()].sizes_unknown = true;
  return ways;
}

std::vector<LayerCounter> check_way(const Way& way, const Net& net, const std::vector<Tensor>& expected,
                                    double tolerance) {
  static DeviceRegistry devices;
  hwy::SetSupportedTargetsForTest(way.target);
  const Graph unsized = way.sizes_unknown ? with_unknown_sizes(net.graph) : Graph();
  const auto stage = compile_device_stage(way.sizes_unknown ? unsized : net.graph, *devices.find(way.device),
                                          {.streams = 1, .threads = way.threads});
  const auto runner = stage->create_runner();
  std::vector<Tensor> inputs(net.inputs.size());
  std::ranges::transform(net.inputs, inputs.begin(), guarded);
  const std::atomic<bool> cancelled = false;
  // The second run meets whatever the first left in the request's memory.
  for (int run = 0; run < 2; ++run) {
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

}  // namespace

void check_conformance(unsigned rounds, const std::set<std::string>& cpu_kernels, Value (*build)(Draw&),
                       double tolerance) {
  if (const char* factor = std::getenv("TERCET_CONFORMANCE_FACTOR")) rounds *= std::stoul(factor);
  std::set<std::string> seen;
  for (unsigned seed = 0; seed < rounds && !testing::Test::HasFailure(); ++seed) {
    Draw net(seed);
    net.output(build(net));
    const std::vector<Tensor> expected = outputs_of(net.graph, net.inputs);
    for (const Way& way : ways_for(seed)) {
      SCOPED_TRACE(testing::Message() << "seed " << seed << " on " << way.device << ", " << way.threads
                                      << " threads, target " << way.target << (way.sizes_unknown ? ", unsized: " : ": ")
                                      << ops_of(net.graph));
      for (const LayerCounter& counter : check_way(way, net, expected, tolerance)) {
        EXPECT_NE(counter.kernel, reference_kernel_name) << counter.op;
        seen.insert(counter.kernel);
      }
    }
  }
  for (const std::string& kernel : cpu_kernels) EXPECT_TRUE(seen.contains(kernel)) << kernel << " never ran";
}

}  // namespace tercet::test
