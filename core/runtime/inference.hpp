#pragma once

#include <atomic>
#include <memory>
#include <string_view>
#include <vector>

#include "core/runtime/program.hpp"

namespace tercet {

/// A request's tensors, and its way through the stages.
class Inference {
 public:
  explicit Inference(std::shared_ptr<const Program> program);

  const Program& program() const { return *program_; }

  // As `InferRequest` has them.
  void set_tensor(std::string_view name, const Tensor& tensor);
  void set_input(std::size_t index, const Tensor& tensor);
  void set_output(std::size_t index, const Tensor& tensor);
  const Tensor& tensor(std::string_view name);
  const Tensor& input(std::size_t index);
  const Tensor& output(std::size_t index);
  std::vector<LayerCounter> counters() const { return runner_->counters(); }
  Tensor get_state(std::string_view name) const;
  void set_state(std::string_view name, const Tensor& tensor);
  void reset_state(std::string_view name);

  void run(const std::atomic<bool>& cancelled);

 private:
  std::size_t find_variable(std::string_view name) const;
  void find_overlaps();
  void load_inputs();
  void store_output(std::size_t index, const Tensor& tensor);

  std::shared_ptr<const Program> program_;
  std::vector<Tensor> inputs_;
  std::vector<Tensor> outputs_;
  std::vector<bool> output_is_callers_;
  /// An input that shares memory with an output, such as a recurrent state, is copied before each run.
  std::vector<bool> input_overlaps_;
  bool bindings_changed_ = true;
  VariableValues variables_;
  std::unique_ptr<StageRunner> runner_;
  /// What the runner is given.
  std::vector<Tensor> operands_;
  std::vector<Tensor> results_;
};

}  // namespace tercet
