#include <algorithm>

#include "core/reference/interpreter.hpp"
#include "core/runtime/stage.hpp"

namespace tercet {
namespace {

class HostRunner final : public StageRunner {
 public:
  explicit HostRunner(const Interpreter& interpreter) : interpreter_(interpreter) {}

  void run(std::span<const Tensor> inputs, std::span<Tensor> outputs, const std::atomic<bool>& cancelled) override {
    std::ranges::move(interpreter_.run({inputs, {}, cancelled}, counters_), outputs.begin());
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
