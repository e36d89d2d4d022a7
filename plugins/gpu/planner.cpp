#include "plugins/gpu/planner.hpp"

#include <algorithm>
#include <utility>

#include "tercet/plugin/fail.hpp"

namespace tercet::gpu {
namespace {

/// How many Concats in a row may share one buffer; it bounds a recursion.
constexpr std::size_t max_concat_depth = 256;

/// As many of the innermost axes as one stride walks in each view are the columns.
Axes widest_columns(const Order& order, std::span<const View> views) {
  std::size_t count = 1;
  const auto merges = [&](const View& view) {
    return view.merged_stride(std::span(order).last(count + 1)).has_value();
  };
  while (count < order.size() && std::ranges::all_of(views, merges)) ++count;
  return Axes::of(order, count);
}

}  // namespace

Planner::Planner(const Network& network, Sizes sizes, Card& card)
    : network_(network), sizes_(sizes), card_(card), views_(sizes.size()) {
  const auto add_port = [&](ValueId value) {
    schedule_.buffers.push_back({{to_int(element_count(shape_of(value))) * size_of(sizes[value]->type)}});
  };
  for (const ValueId input : network.inputs) {
    views_[input] = port_view(schedule_.inputs++, input);
    add_port(input);
  }
  schedule_.buffers.push_back({{sizeof(Fault)}});
  std::ranges::for_each(network.outputs, add_port);
  schedule_.outputs = network.outputs.size();
}

Schedule Planner::plan(const Network& network, Sizes sizes, Card& card) {
  Planner planner(network, sizes, card);
  for (const Layer& layer : network.layers) {
    try {
      planner.plan_layer(layer);
    } catch (...) {
      rethrow_with_context(describe_layer(layer.names.front(), layer.op->name));
    }
  }
  // Never destroyed, since a request may still run while the process exits.
  static const Layer& delivery = *new Layer{.names = {"outputs"}};
  planner.layer_ = &delivery;
  for (std::size_t place = 0; place < network.outputs.size(); ++place) {
    const View from = planner.view(network.outputs[place]);
    const View to = planner.port_view(network.inputs.size() + 1 + place, network.outputs[place]);
    if (from.address != to.address) planner.copy(to, from);
  }
  return std::move(planner.schedule_);
}

void Planner::plan_layer(const Layer& layer) {
  layer_ = &layer;
  operands_.resize(layer.inputs.size());
  std::ranges::transform(layer.inputs, operands_.begin(), [&](ValueId input) { return sizes_[input]; });
  const std::size_t first_step = schedule_.steps.size();
  if (element_count(shape_of(layer.result)) == 0) {
    for (const ValueId output : layer.outputs) views_[output] = port_view(0, output);
    views_[layer.result] = port_view(0, layer.result);
  } else if (!layer.plan) {
    plan_chain(layer.inputs.front());
  } else {
    layer.plan(*this);
    if (shape_of(layer.result) != output_shape()) plan_chain(layer.outputs.front());
  }
  if (schedule_.steps.size() == first_step) schedule_.steps.push_back({&layer, "view"});
}

void Planner::plan_chain(ValueId start) {
  const Shape shape = shape_of(layer_->result);
  std::vector<View> views{broadcast(start, shape)};
  Index largest = element_count(shape_of(start));
  Order order = views.front().order();
  for (const Link& link : layer_->chain.links) {
    for (const Link::Operand& operand : link.used ? link.operands : std::vector<Link::Operand>()) {
      views.push_back(broadcast(operand.value, shape));
      const Index size = element_count(shape_of(operand.value));
      if (size > std::exchange(largest, std::max(largest, size))) order = views.back().order();
    }
  }
  views.push_back(allocate(layer_->result, Axes::of(order), order));
  const Axes axes = widest_columns(order, views);
  const Binding x = bind(views.front(), axes);
  const Target result = chained_target(axes, order);
  launch({"elementwise", layer_->chain_program, result.quads(), {x}}, CountSizes{1}, result);
}

View Planner::port_view(std::size_t buffer, ValueId value) const {
  return View::dense({buffer}, sizes_[value]->type, shape_of(value), row_major(sizes_[value]->shape.size()));
}

View Planner::view(ValueId value) {
  if (!views_[value]) views_[value] = constant(network_.values[value].constant);
  return *views_[value];
}

View Planner::broadcast(ValueId value, const Shape& shape) {
  const View source = view(value);
  // A PReLU's one slope may have any rank.
  return (source.size() == 1 ? source.reshaped({}).value() : source).broadcast_to(shape);
}

View Planner::constant(const Constant& constant) {
  to_int(element_count(constant.shape));
  schedule_.buffers.push_back({{}, constant.memory});
  return View::dense({schedule_.buffers.size() - 1}, constant.type, constant.shape, row_major(constant.shape.size()));
}

View Planner::table(const Tensor& tensor) {
  schedule_.table_bytes += tensor.bytes().size();
  return constant({card_.upload(tensor.bytes()), tensor.type(), tensor.shape()});
}

View Planner::temporary(ElementType type, Shape shape, const Order& order) {
  const std::size_t now = schedule_.steps.size();
  schedule_.buffers.push_back({{to_int(element_count(shape)) * size_of(type), now, now}});
  return View::dense({schedule_.buffers.size() - 1}, type, std::move(shape), order);
}

View Planner::allocate(ValueId value, const Axes& axes, const Order& order) {
  if (views_[value]) return *views_[value];
  const std::optional<std::size_t>& place = network_.values[value].output_place;
  const std::optional<View> placed =
      place ? port_view(schedule_.inputs + 1 + *place, value) : place_in_concat(value, axes, order);
  if (placed && placed->type == stored_type(value) && try_bind(*placed, axes)) return *(views_[value] = placed);
  View own = temporary(stored_type(value), shape_of(value), order);
  if (!try_bind(own, axes)) own = View::dense(own.address, own.type, own.shape, axes.order());
  return *(views_[value] = own);
}

std::optional<View> Planner::place_in_concat(ValueId value, const Axes& axes, const Order& order) {
  const auto& use = network_.values[value].concat_use;
  if (!use || concat_depth_ == max_concat_depth) return std::nullopt;
  const Layer& concat = network_.layers[use->first];
  const Index axis = normalize_axis(concat.attributes.integer("axis"), sizes_[value]->rank());
  Index start = 0;
  for (const ValueId part : std::span(concat.inputs).first(use->second)) start += shape_of(part)[axis];
  ++concat_depth_;
  const View whole = allocate(concat.result, axes, order);
  --concat_depth_;
  return whole.sliced(axis, start, shape_of(value)[axis]);
}

void Planner::copy(const View& to, const View& from, std::string kernel) {
  if (to.size() == 0) return;
  const bool pads = to.shape != from.shape;
  const Axes axes =
      pads ? Axes::of(with_innermost(to.order(), {to.rank() - 1})) : widest_columns(to.order(), std::array{to, from});
  const std::optional<Binding> source = try_bind(from, axes);
  if (!source || !try_bind(to, axes)) {
    const Index axis = shortest_row_axis(to, axes);
    for (Index at = 0; at < to.shape[axis]; ++at) copy(to.sliced(axis, at, 1), from.sliced(axis, at, 1), kernel);
    return;
  }
  const Target result = plain_target(to, axes);
  launch({std::move(kernel), network_.copy, result.quads(), {*source}}, CountSizes{to_int(from.size(axes.columns))},
         result);
}

View Planner::reshaped(const View& source, const Shape& shape) {
  if (std::optional<View> same = source.reshaped(shape)) return std::move(*same);
  const View dense = temporary(source.type, source.shape, source.order_for_reshape(shape));
  copy(dense, source);
  return dense.reshaped(shape).value();
}

View Planner::packed(const View& source, ElementType type, Index chunk, const Order& order) {
  Shape shape = source.shape;
  shape.back() = round_up(shape.back(), chunk);
  View result = temporary(type, std::move(shape), with_innermost(order, {source.rank() - 1}));
  copy(result, source, "pack");
  return result;
}

View Planner::in_chunks(const View& source, ElementType type, Index chunk) {
  return source.type == type && lies_in_chunks(source, chunk) ? source : packed(source, type, chunk, source.order());
}

Binding Planner::bind(const View& source, const Axes& axes) {
  if (const std::optional<Binding> binding = try_bind(source, axes)) return *binding;
  const View dense = temporary(source.type, source.shape, axes.order());
  copy(dense, source);
  return try_bind(dense, axes).value();
}

Target Planner::plain_target(const View& view, const Axes& axes) {
  const Index columns = view.size(axes.columns);
  return {{to_int(view.size(axes.rows)), to_int(columns), divisor(ceil_div(columns, 4))},
          {try_bind(view, axes).value()}};
}

Target Planner::target(const Axes& axes, const Order& order) {
  const Order best = order.empty() ? axes.order() : order;
  if (shape_of(layer_->result) == output_shape()) return chained_target(axes, best);
  return plain_target(allocate(layer_->outputs.front(), axes, best), axes);
}

Target Planner::chained_target(const Axes& axes, const Order& order) {
  const Shape shape = shape_of(layer_->result);
  Target target = plain_target(allocate(layer_->result, axes, order), axes);
  for (std::size_t slot = 0; slot < layer_->chain.links.size(); ++slot) {
    const Link& link = layer_->chain.links[slot];
    for (const Link::Operand& operand : link.operands) {
      target.tensors.push_back(link.used ? bind(broadcast(operand.value, shape), axes)
                                         : Binding{schedule_.fault_buffer()});
    }
    target.result.links |= link.used ? 1 << slot : 0;
    target.result.low[slot] = link.low;
    target.result.high[slot] = link.high;
  }
  return target;
}

void Planner::add_step(Launch launch, std::span<const std::byte> sizes, Target target) {
  const Source& source = launch.program->source();
  const Binding fault{schedule_.fault_buffer()};
  std::vector<Binding> tensors{fault};
  tensors.insert(tensors.end(), target.tensors.begin(), target.tensors.end());
  tensors.resize(2 + source.link_operands, fault);
  tensors.insert(tensors.end(), launch.inputs.begin(), launch.inputs.end());
  for (const Binding& tensor : tensors) schedule_.buffers[tensor.buffer].life.last = schedule_.steps.size();
  target.result.step = to_int(std::ssize(schedule_.steps) + 1);
  schedule_.steps.push_back({layer_,
                             std::move(launch.kernel),
                             launch.macs,
                             launch.program,
                             to_int(ceil_div(launch.items, source.threads)),
                             {sizes.begin(), sizes.end()},
                             target.result,
                             std::move(tensors)});
}

}  // namespace tercet::gpu
