// Loops and variables, as an application meets them.
#include "tercet/plugin/control_flow.hpp"

#include <algorithm>
#include <thread>

#include "tercet/plugin/layer_builder.hpp"
#include "tercet/plugin/state.hpp"
#include "tests/support/allocations.hpp"
#include "tests/support/net.hpp"
#include "tests/support/run_graph.hpp"

namespace tercet::test {
namespace {

using namespace std::chrono_literals;
using Values = std::vector<Value>;

InferRequest request_for(Graph graph, const CompileOptions& options = {.threads = 1}) {
  return Core().compile_model(Model(std::move(graph), "test.xml"), "CPU", options).create_infer_request();
}

Tensor count(std::int64_t number) { return tensor<std::int64_t>({}, {number}); }

/// Takes n and a pair, and steps Fibonacci's rule n times. Gives the last pair, and all.
Graph fibonacci() {
  Graph graph;
  const Value trips = graph.add_input({"n"}, {i64});
  const Value first = graph.add_input({"x"}, {f32, {1, 2}});
  const Value rule = graph.add_constant(tensor({2, 2}, {0, 1, 1, 1}), {"rule"});
  const Values results = add_loop(graph, {"loop"}, trips, {}, {first}, [&](BodyDraft& body, Value, const Values& pair) {
    const Value next = Builder(body.graph(), {"step"})(ops::MatMul, {pair[0], body.capture(rule)});
    return LoopStep{.carried = {next}, .pieces = {next}};
  });
  graph.add_output({"last"}, results[0]);
  graph.add_output({"all"}, results[1]);
  return graph;
}

TEST(Loop, ABranchOrALoopNeedsItsBodies) {
  Graph graph;
  const Value trips = graph.add_input({"n"}, {i64});
  const Value condition = graph.add_input({"c"}, {boolean});
  EXPECT_THROW(graph.add(ops::If, {condition}, {{"then_body", Body()}, {"else_body", Body()}}, {"if"}), Error);
  EXPECT_THROW(graph.add(ops::Loop, {trips, condition}, {{"body", Body()}}, {"loop"}), Error);
}

TEST(Loop, RunsOnTheDeviceAsOnItsReferenceKernel) {
  const std::vector inputs{count(3), tensor({1, 2}, {1, 2})};
  InferRequest request = request_for(fibonacci());
  for (const auto& outputs : {run_request(request, inputs, 2), test::outputs_of(fibonacci(), inputs)}) {
    EXPECT_TRUE(close(outputs[0], tensor({1, 2}, {5, 8})));
    EXPECT_TRUE(close(outputs[1], tensor({3, 2}, {2, 3, 3, 5, 5, 8})));
  }
  const std::size_t before = allocation_count();
  request.infer();
  EXPECT_EQ(allocation_count(), before);
}

TEST(Loop, CountersAddUpItsIterations) {
  for (const bool profiling : {false, true}) {
    InferRequest request = request_for(fibonacci(), {.profiling = profiling});
    run_request(request, {count(7), tensor({1, 2}, {1, 2})});
    const std::vector<LayerCounter> counters = request.counters();
    const auto step = std::ranges::find(counters, "MatMul", &LayerCounter::op);
    ASSERT_NE(step, counters.end());
    EXPECT_EQ(step->device, "CPU");
    EXPECT_EQ(step->macs, 7 * 4);
  }
}

/// The result of a loop that never ends, in so many loops that do. All of it follows from constants.
Value endless(Graph& graph, int depth) {
  const Builder build(graph, {"loop"});
  const auto step = [&](BodyDraft& body, Value iteration, const Values&) {
    return LoopStep{.carried = {depth == 0 ? iteration : endless(body.graph(), depth - 1)}};
  };
  return add_loop(graph, {"loop"}, depth == 0 ? Value{} : build.integer(2), {}, {build.integer(0)}, step).front();
}

TEST(Loop, AnEndlessOneCompilesAndIsCancelled) {
  for (const char* device : {"CPU", "REFERENCE", "HETERO:FPGA.emulator,CPU"}) {
    for (const int depth : {0, 2}) {
      for (const bool decides_a_size : {false, true}) {
        Graph graph;
        const LayerBuilder build(graph, {"reader"});
        const Value last = endless(graph, depth);
        graph.add_output({"y"}, decides_a_size ? build.count_to(last) : last);
        InferRequest request = Core().compile_model(Model(std::move(graph), "test.xml"), device).create_infer_request();
        request.start_async();
        EXPECT_FALSE(request.wait_for(10ms));
        request.cancel();
        EXPECT_THROW(request.wait(), Cancelled);
      }
    }
  }
}

/// "past" gathers table[x] of all inferences, and "sum" adds them to the first x.
Graph remembering() {
  Graph graph;
  const Builder build(graph, {"layer"});
  const Value x = graph.add_input({"x"}, {i64, {1}});
  const Value entry = build(ops::Gather, {build.integers({10, 20, 30}), x, build.integer(0)});
  const Value past = build(ops::ReadValue, {build.integers({})}, {{"variable_id", "past"}, {"variable_shape", "?"}});
  const Value sum = build(ops::Add, {build(ops::ReadValue, {x}, {{"variable_id", "sum"}}), entry});
  graph.add_output({"y"}, sum);
  graph.add_output({"assign past"}, build(ops::Assign, {build.concat({past, entry}, 0)}, {{"variable_id", "past"}}));
  graph.add_output({"assign sum"}, build(ops::Assign, {sum}, {{"variable_id", "sum"}}));
  return graph;
}

std::int64_t feed(InferRequest& request, std::int64_t x) {
  return to_integers(run_request(request, {tensor<std::int64_t>({1}, {x})}).at(0)).front();
}

TEST(Variables, EachRequestKeepsItsOwnUntilTheyAreSetOrReset) {
  const CompiledModel model = Core().compile_model(Model(remembering(), "test.xml"), "CPU");
  ASSERT_EQ(model.outputs().size(), 1);
  InferRequest request = model.create_infer_request();
  InferRequest other = model.create_infer_request();
  ASSERT_EQ(request.query_state().size(), 2);
  EXPECT_EQ(to_string(request.query_state()[0].shape), "[?]");
  EXPECT_EQ(request.get_state("past").size(), 0);
  EXPECT_FALSE(request.get_state("sum"));

  EXPECT_EQ(feed(request, 1), 21);
  EXPECT_EQ(feed(other, 2), 32);
  EXPECT_EQ(feed(request, 0), 31);
  EXPECT_TRUE(fails_with([&] { feed(request, 3); }, {"index 3"}));
  EXPECT_EQ(feed(request, 2), 61);
  EXPECT_EQ(to_integers(request.get_state("past")), (Ints{20, 10, 30}));

  request.set_state("sum", tensor<std::int64_t>({1}, {500}));
  request.reset_state("past");
  EXPECT_EQ(feed(request, 0), 510);
  EXPECT_EQ(to_integers(request.get_state("past")), Ints{10});
  request.reset_state();
  EXPECT_EQ(feed(request, 2), 32);

  EXPECT_TRUE(fails_with([&] { request.get_state("Sum"); }, {"test.xml", "no variable 'Sum'", "'past', 'sum'"}));
  EXPECT_TRUE(fails_with([&] { request.set_state("sum", tensor({1}, {1})); }, {"variable 'sum' takes i64 [1]"}));
}

}  // namespace
}  // namespace tercet::test
