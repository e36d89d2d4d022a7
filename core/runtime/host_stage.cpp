#include <algorithm>

#include "core/reference/interpreter.hpp"
#include "core/runtime/stage.hpp"

namespace tercet {
namespace {

class HostRunner final : public StageRunner {
 public:
  explicit HostRunner(const Interpreter& interpreter) : interpreter_(interpreter) {}

  void run(std::span<const Tensor> inputs, std::span<Tensor> outputs, const std::atomic<bool>& cancelled) override {
    const std::vector<Tensor> results = interpreter_.run({inputs, {}, cancelled}, counters_);
    for (std::size_t index = 0; index < outputs.size(); ++index) store_result(results[index], outputs[index]);
  }

  std::vector<LayerCounter> counters() const override { return counters_; }

 private:
  const Interpreter& interpreter_;
  std::vector<LayerCounter> counters_;
};

class HostStage final : public Stage {
 public:
  HostStage(const Graph& part, bool profiling) : interpreter_(part, profiling) {}

  std::unique_ptr<StageRunner> create_runner() const override { return std::make_unique<HostRunner>(interpreter_); }

 private:
  Interpreter interpreter_;
};

/// Hands on inputs and constants, as many a loop's body does at each step.
class CopyStage final : public Stage {
 public:
  explicit CopyStage(const Graph& part) {
    std::vector<std::size_t> places(part.value_count());
    for (std::size_t place = 0; place < part.inputs().size(); ++place) places[part.inputs()[place].value.id()] = place;
    for (const GraphPort& output : part.outputs())
      sources_.push_back({output.value.known(), places[output.value.id()]});
  }

  std::unique_ptr<StageRunner> create_runner() const override { return std::make_unique<Runner>(sources_); }

 private:
  struct Source {
    Tensor constant;
    std::size_t input;
  };

  class Runner final : public StageRunner {
   public:
    explicit Runner(std::span<const Source> sources) : sources_(sources) {}

    void run(std::span<const Tensor> inputs, std::span<Tensor> outputs,
             const std::atomic<bool>& /*cancelled*/) override {
      for (std::size_t index = 0; index < outputs.size(); ++index) {
        const auto& [constant, input] = sources_[index];
        store_result(constant ? constant : inputs[input], outputs[index]);
      }
    }
    std::vector<LayerCounter> counters() const override { return {}; }

   private:
    std::span<const Source> sources_;
  };

  std::vector<Source> sources_;
};

}  // namespace

void store_result(ElementType type, const Shape& shape, std::span<const std::byte> bytes, Tensor& output) {
  if (!output || output.shape() != shape) output = Tensor(type, shape);
  std::ranges::copy(bytes, output.bytes().begin());
}

std::unique_ptr<Stage> compile_host_stage(const Graph& part, const CompileOptions& options) {
  if (std::ranges::all_of(part.nodes(), [](const Node* node) { return node->inputs.empty(); })) {
    return std::make_unique<CopyStage>(part);
  }
  return std::make_unique<HostStage>(part, options.profiling);
}

}  // namespace tercet
