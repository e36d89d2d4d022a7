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
    for (std::size_t index = 0; index < outputs.size(); ++index) {
      const Tensor& result = results[index];
      if (!outputs[index] || outputs[index].shape() != result.shape())
        outputs[index] = Tensor(result.type(), result.shape());
      std::ranges::copy(result.bytes(), outputs[index].bytes().begin());
    }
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

}  // namespace

std::unique_ptr<Stage> compile_host_stage(const Graph& part, const CompileOptions& options) {
  return std::make_unique<HostStage>(part, options.profiling);
}

}  // namespace tercet
