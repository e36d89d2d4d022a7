#pragma once

#include "plugins/gpu/schedule.hpp"
#include "tercet/plugin/device.hpp"

namespace tercet::gpu {

/// Where a kernel's result goes, with the links that it passes through.
struct Target {
  Result result{};
  /// The result, then the links' operands.
  std::vector<Binding> tensors{};

  /// A work-item for each quad.
  Index quads() const { return Index{result.rows} * result.quads.size; }
};

struct Launch {
  std::string kernel;
  const Program* program;
  /// Work-items, which are rounded up to groups.
  Index items;
  std::vector<Binding> inputs;
  Index macs = 0;
};

inline Source elementwise_source() { return {{"elementwise.cl"}, sizeof(CountSizes)}; }

/// Lays out the tensors of a network and gathers its launches, layer by layer. Kernels take nearly any strides, so
/// a layout costs at most a copy, and never another program.
class Planner {
 public:
  static Schedule plan(const Network& network, Sizes sizes, Card& card);

  const CardFacts& facts() const { return card_.facts(); }
  const Layer& layer() const { return *layer_; }
  const Attributes& attributes() const { return layer_->attributes; }
  Operands operands() const { return {layer_->attributes, operands_}; }
  /// The elements of an input that the op's shape rule reads.
  Ints integers(std::size_t input) const { return to_integers(operands_[input]->value); }
  Shape output_shape() const { return shape_of(layer_->outputs.front()); }
  Index macs() const { return layer_->op->macs(operands(), to_partial(output_shape())).value(); }

  View input(std::size_t index) { return view(layer_->inputs[index]); }
  View constant(const Constant& constant);
  /// Puts the bytes on the device, for as long as the plan lasts.
  View table(const Tensor& tensor);
  View temporary(ElementType type, Shape shape, const Order& order);
  /// Memory for an output of the layer, in this order: in the caller's output or the Concat that reads it, if a kernel
  /// can write it there by `axes`.
  View output(const Axes& axes, std::size_t port = 0) { return allocate(layer_->outputs[port], axes, axes.order()); }
  /// Makes the layer's output a view of what is already there.
  void forward(View view) { views_[layer_->outputs.front()] = std::move(view); }

  /// Reals may change their type on the way. Where `to` is longer on its last axis, the rest becomes zeros.
  void copy(const View& to, const View& from, std::string kernel = "reorder");
  View reshaped(const View& source, const Shape& shape);
  /// A dense copy in `type`, with the last axis innermost and padded with zeros to a multiple of `chunk`.
  View packed(const View& source, ElementType type, Index chunk, const Order& order);
  /// `source` if it lies in such chunks, else a packed copy.
  View in_chunks(const View& source, ElementType type, Index chunk);
  /// `source`, or a copy if a kernel cannot take that.
  Binding bind(const View& source, const Axes& axes);

  /// The layer's result, through its chain. `order` is how it had best lie, if that is not as `axes` say.
  Target target(const Axes& axes, const Order& order = {});
  /// With no links. A kernel must be able to take the view.
  static Target plain_target(const View& view, const Axes& axes);

  template <class Record>
  void launch(Launch launch, const Record& sizes, Target target) {
    add_step(std::move(launch), std::as_bytes(std::span(&sizes, 1)), std::move(target));
  }

 private:
  Planner(const Network& network, Sizes sizes, Card& card);
  Shape shape_of(ValueId value) const { return to_shape(sizes_[value]->shape); }
  ElementType stored_type(ValueId value) const { return network_.values[value].in_halves ? f16 : sizes_[value]->type; }
  View port_view(std::size_t buffer, ValueId value) const;
  View view(ValueId value);
  View broadcast(ValueId value, const Shape& shape);
  View allocate(ValueId value, const Axes& axes, const Order& order);
  std::optional<View> place_in_concat(ValueId value, const Axes& axes, const Order& order);
  Target chained_target(const Axes& axes, const Order& order);
  void plan_layer(const Layer& layer);
  void plan_chain(ValueId start);
  void add_step(Launch launch, std::span<const std::byte> sizes, Target target);

  const Network& network_;
  Sizes sizes_;
  Card& card_;
  Schedule schedule_;
  std::vector<std::optional<View>> views_;

  const Layer* layer_ = nullptr;
  std::vector<const TensorInfo*> operands_;
  std::size_t concat_depth_ = 0;
};

}  // namespace tercet::gpu
