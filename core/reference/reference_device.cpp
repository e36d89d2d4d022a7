#include "core/reference/reference_device.hpp"

#include <algorithm>

#include "core/reference/interpreter.hpp"

namespace tercet {
namespace {

class ReferencePlan final : public Plan {
 public:
  explicit ReferencePlan(const Interpreter& interpreter) : interpreter_(interpreter) {}

  void run(const RunCall& call) override {
    const std::vector<Tensor> results = interpreter_.run(call, counters_);
    for (std::size_t index = 0; index < results.size(); ++index) {
      std::ranges::copy(results[index].bytes(), call.outputs[index].bytes().begin());
    }
  }

  std::vector<LayerCounter> counters() const override { return counters_; }
  std::size_t bytes() const override { return interpreter_.node_count() * 2 * sizeof(LayerCounter); }

 private:
  const Interpreter& interpreter_;
  std::vector<LayerCounter> counters_;
};

class ReferenceContext final : public Context {
 public:
  explicit ReferenceContext(const Interpreter& interpreter) : interpreter_(interpreter) {}

  std::unique_ptr<Plan> plan(Sizes /*sizes*/) override { return std::make_unique<ReferencePlan>(interpreter_); }

 private:
  const Interpreter& interpreter_;
};

class ReferenceExecutable final : public Executable {
 public:
  ReferenceExecutable(const Graph& graph, bool profiling) : interpreter_(graph, profiling) {}

  std::unique_ptr<Context> create_context() const override { return std::make_unique<ReferenceContext>(interpreter_); }

 private:
  Interpreter interpreter_;
};

class ReferenceDevice final : public Device {
 public:
  DeviceInfo info() const override {
    return {std::string(reference_device_name), "plain kernels that define each op; slow", {Precision::f32}};
  }

  std::string refusal(const Node& /*node*/, const Readers& /*readers*/,
                      const CompileOptions& /*options*/) const override {
    return {};
  }

  int preferred_streams(Hint hint, int threads) const override { return hint == Hint::throughput ? threads : 1; }

  std::unique_ptr<Executable> compile(const Graph& graph, const CompileOptions& options,
                                      Store& /*store*/) const override {
    return std::make_unique<ReferenceExecutable>(graph, options.profiling);
  }
};

}  // namespace

std::shared_ptr<const Device> make_reference_device() { return std::make_shared<ReferenceDevice>(); }

}  // namespace tercet
