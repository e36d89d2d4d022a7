// The device MINIMAL: all that a plugin must have. It runs each layer with its op's own plain kernel, which is where a
// real device would call its own.

#include <algorithm>
#include <tercet/plugin/device.hpp>

namespace {

using namespace tercet;

/// Values are named by `Value::id`.
struct Step {
  const Op* op;
  Attributes attributes;
  std::vector<std::size_t> inputs;
  std::size_t first_output;
  Layers layers;
};

/// All that is kept of the graph, which is gone once it is compiled.
struct Program {
  std::vector<Step> steps;
  std::vector<Tensor> constants;
  std::vector<std::size_t> inputs, outputs;
};

class MinimalPlan final : public Plan {
 public:
  explicit MinimalPlan(const Program& program) : program_(program) {}

  void run(const RunCall& call) override {
    std::vector<Tensor> values = program_.constants;
    for (std::size_t port = 0; port < call.inputs.size(); ++port) values[program_.inputs[port]] = call.inputs[port];
    for (const Step& step : program_.steps) {
      call.throw_if_cancelled();
      std::vector<Tensor> operands(step.inputs.size());
      std::ranges::transform(step.inputs, operands.begin(), [&](std::size_t id) { return values[id]; });
      try {
        std::ranges::move(step.op->evaluate(step.attributes, operands), &values[step.first_output]);
      } catch (const Error& error) {
        throw Error(describe_layer(step.layers.front(), step.op->name) + ": " + error.what());
      }
    }
    for (std::size_t port = 0; port < call.outputs.size(); ++port) {
      std::ranges::copy(values[program_.outputs[port]].bytes(), call.outputs[port].bytes().begin());
    }
  }

  std::vector<LayerCounter> counters() const override {
    std::vector<LayerCounter> all;
    all.reserve(program_.steps.size());
    for (const Step& step : program_.steps) all.push_back({step.layers, std::string(step.op->name), "plain", {}});
    return all;
  }

  std::size_t bytes() const override { return sizeof *this; }

 private:
  const Program& program_;
};

/// A real context would own a request's working memory, and its plans would use `sizes` to choose kernels.
struct MinimalContext final : Context {
  explicit MinimalContext(const Program& shared) : program(shared) {}
  std::unique_ptr<Plan> plan(Sizes /*sizes*/) override { return std::make_unique<MinimalPlan>(program); }
  const Program& program;
};

struct MinimalExecutable final : Executable {
  std::unique_ptr<Context> create_context() const override { return std::make_unique<MinimalContext>(program); }
  Program program;
};

class MinimalDevice final : public Device {
 public:
  DeviceInfo info() const override { return {"MINIMAL", "a sample plugin", {Precision::f32}}; }
  int preferred_streams(Hint hint, int threads) const override { return hint == Hint::throughput ? threads : 1; }

  std::string refusal(const Node& node, const Readers& /*readers*/, const CompileOptions& /*options*/) const override {
    return node.op->kernel ? "" : "its op has no kernel";
  }

  std::unique_ptr<Executable> compile(const Graph& graph, const CompileOptions& /*options*/,
                                      Store& /*store*/) const override {
    auto executable = std::make_unique<MinimalExecutable>();
    Program& program = executable->program;
    program.constants.resize(graph.value_count());
    for (const Node* node : graph.nodes()) {
      if (node->inputs.empty()) {
        program.constants[node->first_value_id] = node->output().known();
        continue;
      }
      program.steps.push_back({node->op, node->attributes, {}, node->first_value_id, node->layers});
      for (const Value input : node->inputs) program.steps.back().inputs.push_back(input.id());
    }
    for (const GraphPort& input : graph.inputs()) program.inputs.push_back(input.value.id());
    for (const GraphPort& output : graph.outputs()) program.outputs.push_back(output.value.id());
    return executable;
  }
};

std::vector<std::shared_ptr<const Device>> find_devices() { return {std::make_shared<MinimalDevice>()}; }

}  // namespace

TERCET_MODULE_EXPORT const tercet::DeviceModule tercet_device{.devices = find_devices};
