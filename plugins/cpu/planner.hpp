#pragma once

#include <string_view>

#include "plugins/cpu/schedule.hpp"
#include "plugins/cpu/simd/gemm.hpp"
#include "tercet/plugin/device.hpp"

namespace tercet::cpu {

/// How a kernel needs a tensor to lie, given an order of the axes.
struct Layout {
  Order order;
  /// The last so many axes must be contiguous, and the rest one stride apart; all of them makes it dense.
  std::size_t column_axes = max_rank;

  static Layout dense(Order order) { return {std::move(order)}; }
  static Layout matrix(Order order, std::size_t column_axes = 1) { return {std::move(order), column_axes}; }
};

/// The weights that a step reads first, which the step before it can fetch while it computes.
struct FirstWeights {
  Lookahead first;
  /// From one worker's to the next one's, in words.
  Index worker_stride = 0;

  Lookahead for_worker(int worker) const {
    return {static_cast<const float*>(first.start) + worker * worker_stride, first.bytes};
  }
};

/// Lays out the tensors of a network and gathers its steps, layer by layer. Layouts are settled here and not when
/// compiling: each kernel takes what it finds if it can, and otherwise asks for a copy.
class Planner {
 public:
  static Schedule plan(const Network& network, Sizes sizes, int threads);

  int threads() const { return threads_; }
  const Layer& layer() const { return *layer_; }
  const Attributes& attributes() const { return layer_->attributes; }
  Operands operands() const { return {layer_->attributes, operands_}; }
  /// The elements of an input that the op's shape rule reads.
  Ints integers(std::size_t input) const { return to_integers(operands_[input]->value); }
  Shape shape_of(ValueId value) const { return to_shape(sizes_[value]->shape); }
  Shape output_shape() const { return shape_of(layer_->outputs.front()); }
  /// The multiply-accumulates of the current layer.
  Index macs() const;

  /// A value as it lies now. Asking keeps it alive through the current layer.
  View view(ValueId value);
  View input(std::size_t index) { return view(layer_->inputs[index]); }
  /// `source` if it lies that way, else a copy.
  View arranged(const View& source, const Layout& layout);
  View dense_input(std::size_t index);
  View reshaped(const View& source, const Shape& shape);

  /// Memory for a value: in the caller's output or in the Concat that reads it, if it can lie that way there.
  View allocate(ValueId value, const Layout& layout);
  View output(const Layout& layout, std::size_t port = 0) { return allocate(layer_->outputs[port], layout); }
  /// Makes the layer's output a view of what is already there.
  void forward(View view) { views_[layer_->outputs.front()] = std::move(view); }
  View temporary(ElementType type, Shape shape, const Order& order);
  /// The tensor must outlive the plan.
  View constant(const Tensor& tensor);
  /// Null unless it is in a constant.
  const float* constant_at(Address address) const;
  void reserve_scratch(std::size_t bytes);
  /// Tells the last step that announced its weights about these. The result will hold those announced next.
  std::shared_ptr<const FirstWeights> announce(FirstWeights weights);

  /// `kernel` must outlive the plan. `table_bytes` is what the step holds beyond a few views.
  void add_step(std::string_view kernel, StepFunction run, Index macs = 0, std::size_t table_bytes = 0);
  /// A step that does nothing but share out the rows of a kernel, and may be part of a pipeline.
  void add_step(std::string_view kernel, RowKernel rows, Index macs = 0, std::size_t table_bytes = 0);
  /// Lets the step just added be part of a pipeline.
  void offer_rows(RowKernel rows);
  /// For the counter of the step just added.
  void note_arithmetic(Arithmetic arithmetic) { schedule_.steps.back().arithmetic = arithmetic; }
  /// Tells that the layer's kernel applies its links. Otherwise they get a step of their own.
  void take_chain() { chain_taken_ = true; }

 private:
  Planner(const Network& network, Sizes sizes, int threads);
  void plan_layer(const Layer& layer);
  void write_outputs();
  std::optional<View> place_in_output(ValueId value, const Layout& layout) const;
  std::optional<View> place_in_concat(ValueId value, const Layout& layout);

  const Network& network_;
  Sizes sizes_;
  int threads_;
  DraftSchedule schedule_;
  std::vector<std::optional<View>> views_;

  std::size_t time_ = 0;
  const Layer* layer_ = nullptr;
  std::vector<const TensorInfo*> operands_;
  bool chain_taken_ = false;
  std::size_t concat_depth_ = 0;
  std::shared_ptr<FirstWeights> awaited_;
};

}  // namespace tercet::cpu
