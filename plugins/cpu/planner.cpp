#include "plugins/cpu/planner.hpp"

#include <algorithm>

#include "plugins/cpu/chain.hpp"
#include "plugins/cpu/copy.hpp"
#include "tercet/plugin/fail.hpp"

namespace tercet::cpu {
namespace {

constexpr std::size_t step_bytes = 1024;
/// How many Concats in a row may share one buffer; it bounds a recursion.
constexpr std::size_t max_concat_depth = 256;

bool lies_as(const View& view, const Layout& layout) {
  return view.row_stride(layout.order, layout.column_axes).has_value();
}

View dense_view(std::size_t buffer, const TensorInfo& info) {
  return View::dense({buffer}, info.type, to_shape(info.shape), row_major(info.shape.size()));
}

}  // namespace

Planner::Planner(const Network& network, Sizes sizes, int threads)
    : network_(network), sizes_(sizes), threads_(threads), views_(sizes.size()) {
  schedule_.buffers.resize(network.inputs.size() + network.outputs.size());
  schedule_.lives.resize(schedule_.buffers.size());
  for (std::size_t input = 0; input < network.inputs.size(); ++input) {
    views_[network.inputs[input]] = dense_view(input, *sizes[network.inputs[input]]);
  }
}

Schedule Planner::plan(const Network& network, Sizes sizes, int threads) {
  Planner planner(network, sizes, threads);
  for (const Layer& layer : network.layers) {
    try {
      planner.plan_layer(layer);
    } catch (...) {
      rethrow_with_context(describe_layer(layer.names.front(), layer.op->name));
    }
    ++planner.time_;
  }
  planner.write_outputs();
  return finish_schedule(std::move(planner.schedule_), threads);
}

void Planner::plan_layer(const Layer& layer) {
  layer_ = &layer;
  operands_.clear();
  for (const ValueId input : layer.inputs) operands_.push_back(sizes_[input]);
  chain_taken_ = false;
  const std::size_t steps_before = schedule_.steps.size();

  if (std::ranges::all_of(layer.outputs, [&](ValueId output) { return element_count(sizes_[output]->shape) == 0; })) {
    for (const ValueId output : layer.outputs) views_[output] = dense_view(0, *sizes_[output]);
  } else if (layer.plan) {
    layer.plan(*this);
  }
  if (!chain_taken_) plan_chain(*this);
  if (schedule_.steps.size() == steps_before) add_step("view", nullptr);
}

void Planner::write_outputs() {
  // Never destroyed, since a request may still run while the process exits.
  static const Layer& delivery = *new Layer{.op = nullptr, .names = {"outputs"}};
  layer_ = &delivery;
  for (std::size_t output = 0; output < network_.outputs.size(); ++output) {
    const View from = view(network_.outputs[output]);
    const View to = dense_view(network_.inputs.size() + output, *sizes_[network_.outputs[output]]);
    if (from.address != to.address && to.size() > 0) add_step("reorder", Copy(to, from));
  }
}

Index Planner::macs() const { return layer_->op->macs(operands(), sizes_[layer_->outputs.front()]->shape).value(); }

View Planner::view(ValueId value) {
  if (!views_[value]) views_[value] = constant(network_.constants[value]);
  schedule_.lives[views_[value]->address.buffer].last = time_;
  return *views_[value];
}

View Planner::arranged(const View& source, const Layout& layout) {
  if (lies_as(source, layout)) return source;
  View copy = temporary(source.type, source.shape, layout.order);
  add_step("reorder", Copy(copy, source));
  return copy;
}

View Planner::dense_input(std::size_t index) {
  const View source = input(index);
  return arranged(source, Layout::dense(row_major(source.rank())));
}

View Planner::reshaped(const View& source, const Shape& shape) {
  if (std::optional<View> same = source.reshaped(shape)) return std::move(*same);
  return arranged(source, Layout::dense(source.order_for_reshape(shape))).reshaped(shape).value();
}

View Planner::allocate(ValueId value, const Layout& layout) {
  if (!views_[value]) views_[value] = place_in_output(value, layout);
  if (!views_[value]) views_[value] = place_in_concat(value, layout);
  if (!views_[value]) views_[value] = temporary(sizes_[value]->type, shape_of(value), layout.order);
  return view(value);
}

std::optional<View> Planner::place_in_output(ValueId value, const Layout& layout) const {
  const std::optional<std::size_t>& place = network_.output_places[value];
  if (!place) return std::nullopt;
  View output = dense_view(network_.inputs.size() + *place, *sizes_[value]);
  return lies_as(output, layout) ? std::optional(std::move(output)) : std::nullopt;
}

std::optional<View> Planner::place_in_concat(ValueId value, const Layout& layout) {
  const std::optional<Network::ConcatUse>& use = network_.concat_uses[value];
  if (!use || concat_depth_ == max_concat_depth) return std::nullopt;
  const Layer& concat = network_.layers[use->layer];
  const Index axis = normalize_axis(concat.attributes.integer("axis"), sizes_[value]->rank());
  Index start = 0;
  for (std::size_t place = 0; place < use->place; ++place) start += sizes_[concat.inputs[place]]->shape[axis].value();

  ++concat_depth_;
  const View whole = allocate(concat.outputs.front(), Layout::matrix(layout.order));
  --concat_depth_;
  View part = whole.sliced(axis, start, sizes_[value]->shape[axis].value());
  return lies_as(part, layout) ? std::optional(std::move(part)) : std::nullopt;
}

View Planner::temporary(ElementType type, Shape shape, const Order& order) {
  const std::size_t buffer = schedule_.buffers.size();
  schedule_.buffers.push_back(nullptr);
  schedule_.arena_buffers.push_back(buffer);
  schedule_.lives.push_back({element_count(shape) * size_of(type), time_, time_});
  return View::dense({buffer}, type, std::move(shape), order);
}

View Planner::constant(const Tensor& tensor) {
  schedule_.buffers.push_back(tensor.bytes().data());
  schedule_.lives.emplace_back();
  return View::dense({schedule_.buffers.size() - 1}, tensor.type(), tensor.shape(), row_major(tensor.shape().size()));
}

const float* Planner::constant_at(Address address) const {
  const std::byte* const start = schedule_.buffers[address.buffer];
  return start != nullptr ? reinterpret_cast<const float*>(start + address.bytes) : nullptr;
}

std::shared_ptr<const FirstWeights> Planner::announce(FirstWeights weights) {
  if (awaited_) *awaited_ = weights;
  return awaited_ = std::make_shared<FirstWeights>();
}

void Planner::reserve_scratch(std::size_t bytes) { schedule_.scratch_bytes = std::max(schedule_.scratch_bytes, bytes); }

void Planner::add_step(std::string_view kernel, StepFunction run, Index macs, std::size_t table_bytes) {
  schedule_.steps.push_back({std::move(run), layer_, kernel, macs});
  schedule_.notes.push_back({time_, nullptr});
  schedule_.table_bytes += step_bytes + table_bytes;
}

void Planner::add_step(std::string_view kernel, RowKernel rows, Index macs, std::size_t table_bytes) {
  // A copy moves about four elements in a cycle.
  const auto cost = static_cast<Index>(4 * rows.cycles) / rows.rows + 1;
  const auto share_out = [run = rows.run, count = rows.rows, cost](const Frame& frame) {
    frame.workers.for_ranges(count, cost,
                             [&](Index begin, Index end, int worker) { run(frame, {begin, end}, worker); });
  };
  add_step(kernel, share_out, macs, table_bytes);
  offer_rows(std::move(rows));
}

void Planner::offer_rows(RowKernel rows) {
  if (!rows.has_second_output) schedule_.notes.back().rows = std::make_unique<RowKernel>(std::move(rows));
}

}  // namespace tercet::cpu
