// HETERO: which device gets each layer, and that the parts give what the whole does.
#include <algorithm>
#include <future>

#include "core/runtime/placement.hpp"
#include "core/runtime/program.hpp"
#include "core/runtime/resident_weights.hpp"
#include "tests/conformance/conformance.hpp"
#include "tests/core/runtime/mock_device.hpp"
#include "tests/support/run_graph.hpp"

namespace tercet::test {
namespace {

using namespace std::chrono_literals;

/// Refuses one op, and calls `on_plan` inside each first run.
std::shared_ptr<Device> accelerator(const Op& refused, const std::function<void()>& on_plan = [] {}) {
  auto device =
      std::make_shared<MockDevice>(DeviceInfo{.name = "NO_" + std::string(refused.name), .has_own_memory = true});
  device->refused = &refused;
  device->on_plan = [on_plan](Store& /*store*/) { on_plan(); };
  return device;
}

Target target_of(const std::vector<std::shared_ptr<const Device>>& devices) {
  Target target{.name = devices.front()->info().name};
  for (const auto& device : devices) target.members.push_back({device, device->info(), {.streams = 1, .threads = 1}});
  return target;
}

Value product(Net& net, Value x) { return net(ops::MatMul, {x, net.weights({4, 4})}); }

TEST(Hetero, FollowsThePriorityButLeavesOutIslandsWithoutProducts) {
  Net net;
  const Value x = net.random_input({2, 4});
  const Value first = net(ops::Relu, {product(net, x)});
  const Value between = net(ops::Tanh, {net(ops::Sigmoid, {net(ops::Tanh, {first})})});
  net.output(product(net, net(ops::Add, {between, first})));
  const Target target = target_of({accelerator(ops::Tanh), make_reference_device()});

  std::string summary;
  const std::vector<LayerPlacement> layers = Placement(net.graph, target).describe(target);
  for (const LayerPlacement& layer : layers)
    summary += layer.op + '@' + layer.device.front() + std::to_string(layer.part) + ' ';
  EXPECT_EQ(summary, "MatMul@N0 ReLU@N0 Tanh@R1 Sigmoid@R1 Tanh@R1 Add@N2 MatMul@N2 ");
  EXPECT_EQ(layers[2].reason, "NO_Tanh: no such block");
  EXPECT_EQ(layers[3].reason, "NO_Tanh: no convolution or matrix product runs beside it there");
  EXPECT_EQ(layers[5].sources, (std::vector<std::size_t>{4, 1}));
}

TEST(Hetero, BalancesResidentWeightsOnlyWhereOneDeviceIsTooSmall) {
  using Devices = std::vector<std::size_t>;
  const auto balance = [](const std::vector<double>& shares, std::size_t count) {
    return balance_shares(shares, count);
  };
  EXPECT_EQ(balance({}, 2), Devices{});
  EXPECT_EQ(balance({0.1, 0.2, 0.7}, 2), (Devices{0, 0, 0}));
  EXPECT_EQ(balance({0.3, 0.3, 0.3, 0.3}, 2), (Devices{0, 0, 1, 1}));
  EXPECT_EQ(balance({0.5, 0.5, 0.5, 0.5}, 4), (Devices{0, 1, 2, 3}));
  EXPECT_EQ(balance({0.9, 0.2, 0.3, 0.3}, 2), (Devices{0, 1, 1, 1}));
  EXPECT_EQ(balance({1, 1, 1, 1, 1}, 2), (Devices{0, 0, 0, 1, 1}));
}

TEST(Hetero, OneDeviceNamesWhatItCannotRun) {
  Net net;
  net.output(net(ops::Tanh, {net(ops::Tanh, {net.random_input({4})})}));
  const Model model(std::move(net.graph), "test");
  const Target target = target_of({accelerator(ops::Tanh)});
  EXPECT_TRUE(fails_with([&] { Placement(model.graph(), target).require_support(target); },
                         {"'n0' (Tanh): no such block", "'n1'", "HETERO:NO_Tanh,CPU"}));
  const auto compile = [&](std::string_view device, const std::map<std::string, std::string>& affinity) {
    return [=] { Core().compile_model(model, device, {.affinity = affinity}); };
  };
  EXPECT_TRUE(fails_with(compile("HETERO", {}), {"needs its devices"}));
  EXPECT_TRUE(fails_with(compile("HETERO:CPU,cpu", {}), {"CPU twice"}));
  EXPECT_TRUE(fails_with(compile("HETERO:CPU,TPU", {}), {"unknown device 'TPU'"}));
  EXPECT_TRUE(fails_with(compile("HETERO:CPU", {{"n0", "REFERENCE"}}), {"'n0'", "'REFERENCE'"}));
  EXPECT_TRUE(fails_with(compile("HETERO:CPU", {{"n9", "CPU"}}), {"'n9'", "does not have"}));
}

/// Values fan out to both devices and come back, and shapes and inputs are read on both.
TEST(Hetero, AnySplitGivesTheSameValues) {
  for (unsigned seed = 0; seed < 100; ++seed) {
    Draw net(seed);
    std::vector<Value> values{net.random_input({3, 4}, {0}), net.random_input({3, 4}, {0})};
    const auto earlier = [&] { return values[net.between(0, std::ssize(values) - 1)]; };
    for (int layer = 0; layer < 12; ++layer) {
      const Value x = earlier();
      switch (net.between(0, 3)) {
        case 0: values.push_back(net(ops::Tanh, {product(net, x)})); break;
        case 1:
          values.push_back(net.reshape_to(net.transpose(x, {1, 0}), {net.sizes(earlier(), {0}), net.integers({4})}));
          break;
        default: values.push_back(net(ops::Subtract, {x, earlier()}));
      }
    }
    for (const Value output : {values.back(), earlier(), net.sizes(earlier(), {0})}) net.output(output);
    CompileOptions options{.optimize = net.chance()};
    for (const Node* node : net.graph.nodes()) {
      if (net.chance()) options.affinity[node->name()] = "reference";
    }
    const std::vector<Tensor> expected = outputs_of(net.graph, net.inputs);
    const std::vector<Tensor> got = run_graph(std::move(net.graph), net.inputs, "HETERO:CPU,REFERENCE", options);
    for (std::size_t output = 0; output < got.size(); ++output)
      ASSERT_TRUE(close(got[output], expected[output])) << seed;
  }
}

TEST(Hetero, DevicesWorkOnDifferentRequestsAtOnce) {
  Net net;
  net.output(net(ops::Tanh, {product(net, net.random_input({2, 4}))}));
  // The second device holds the first request until the first device has begun on another.
  std::atomic<int> first_runs = 0;
  std::promise<void> overlap;
  const std::shared_future<void> overlapped = overlap.get_future();
  const auto first = accelerator(ops::Tanh, [&] {
    if (++first_runs == 2) overlap.set_value();
  });
  const auto second = accelerator(ops::MatMul, [&] { EXPECT_EQ(overlapped.wait_for(30s), std::future_status::ready); });
  const Model model(std::move(net.graph), "test");
  const Target target = target_of({first, second});
  const CompiledModel compiled(
      std::make_shared<Program>(Interface::of(model), prepare_graph(model.graph(), target), target, keep_nothing));
  ASSERT_EQ(compiled.optimal_request_count(), 2);

  std::array requests{compiled.create_infer_request(), compiled.create_infer_request()};
  for (InferRequest& request : requests) {
    request.set_input(0, net.inputs[0]);
    request.start_async();
  }
  for (InferRequest& request : requests) request.wait();
  EXPECT_EQ(requests[1].counters().front().device + ' ' + requests[1].counters().back().device, "NO_Tanh NO_MatMul");
}

}  // namespace
}  // namespace tercet::test
