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
  std::vector<LayerCounter> counters() const;

  void run(const std::atomic<bool>& cancelled);

 private:
  struct StageState {
    std::unique_ptr<StageRunner> runner;
    std::vector<Tensor> inputs;
    std::vector<Tensor> outputs;
  };

  Tensor& output_slot(std::size_t index) { return slots_[inputs_.size() + index]; }
  void find_overlaps();
  void load_inputs();
  void store_output(std::size_t slot, const Tensor& tensor);

  std::shared_ptr<const Program> program_;
  std::vector<Tensor> inputs_;
  std::vector<Tensor> slots_;
  std::vector<bool> output_is_callers_;
  /// An input that shares memory with an output, such as a recurrent state, is copied before each run.
  std::vector<bool> input_overlaps_;
  bool bindings_changed_ = true;
  std::vector<StageState> stages_;
};

}  // namespace tercet
