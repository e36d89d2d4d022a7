#include "plugins/cpu/chain.hpp"

#include <algorithm>

#include "tercet/plugin/ops.hpp"

namespace tercet::cpu {
namespace {

void apply_link(const Link& link, Rows chain, Rows operand, float* out, Index out_stride, Index rows, Index columns) {
  if (link.operand_first) std::swap(chain, operand);
  apply_pointwise({link.function, chain, operand, out, out_stride, rows, columns});
}

/// A rough cost of one link on one element.
double link_cycles(const Link& link) {
  const bool cheap = link.function.op == &ops::Clamp || link.operand;
  return (cheap ? 1.5 : 8.0) / static_cast<double>(vector_unit().lanes);
}

/// Operand 0 is the output, 1 the chain's start, and the links' own follow.
struct ChainStep {
  std::span<const Link> links;
  std::vector<Address> addresses;
  LoopNest nest;

  void run_block(const Frame& frame, const LoopNest::Block& block) const {
    const auto rows_of = [&](std::size_t operand) {
      return Rows{frame.at(addresses[operand]) + block.offsets[operand], nest.row_stride(operand),
                  nest.column_stride(operand)};
    };
    float* const out = frame.at(addresses[0]) + block.offsets[0];
    std::size_t next_operand = 2;
    for (const Link& link : links) {
      apply_link(link, rows_of(&link == links.data() ? 1 : 0), link.operand ? rows_of(next_operand++) : Rows{}, out,
                 nest.row_stride(0), block.rows, block.columns);
    }
  }

  void operator()(const Frame& frame) const {
    nest.for_each_block(frame.workers, std::ssize(links),
                        [&](const LoopNest::Block& block) { run_block(frame, block); });
  }
};

RowKernel rows_of_chain(const ChainStep& step) {
  const LoopNest& nest = step.nest;
  const Index columns = nest.flat_columns();
  RowKernel kernel{.rows = nest.flat_rows(),
                   .output = step.addresses[0],
                   .row_bytes = columns * Index{sizeof(float)},
                   .dense = nest.flat_stride(0) == columns,
                   .input = step.addresses[1]};
  if (const Index stride = nest.flat_stride(1); stride > 0) {
    kernel.reach = [=](Span rows) { return Span{rows.begin * stride, (rows.end - 1) * stride + columns}; };
  }
  for (const Address& operand : std::span(step.addresses).subspan(2)) kernel.side_inputs.push_back(operand.buffer);
  kernel.run = [step](const Frame& frame, Span rows, int) {
    step.nest.for_each_block_of(rows, [&](const LoopNest::Block& block) { step.run_block(frame, block); });
  };
  for (const Link& link : step.links) kernel.cycles += link_cycles(link) * static_cast<double>(kernel.rows * columns);
  return kernel;
}

/// One step for links that all give `shape`.
void plan_links(Planner& planner, ValueId start, std::span<const Link> links, const Shape& shape) {
  std::vector<View> views{planner.view(start)};
  for (const Link& link : links) {
    if (link.operand) views.push_back(planner.view(*link.operand));
  }
  const Order order = leading_order(views, shape);
  for (View& view : views) {
    Shape aligned = view.shape;
    aligned.insert(aligned.begin(), shape.size() - aligned.size(), 1);
    view = view.broadcast_to(aligned);
    const bool may_repeat = &view != views.data() || links.front().operand;
    const bool fits =
        shape.empty() || view.is_contiguous(order.back()) || (may_repeat && view.strides[order.back()] == 0);
    view = (fits ? view : planner.arranged(view, Layout::dense(order))).broadcast_to(shape);
  }
  views.insert(views.begin(), planner.allocate(links.back().output, Layout::matrix(order)));

  std::vector<Address> addresses(views.size());
  std::ranges::transform(views, addresses.begin(), &View::address);
  const ChainStep step{links, std::move(addresses), LoopNest(views)};
  planner.add_step("pointwise", step);
  if (step.nest.is_flat() && views.front().size() > 0) planner.offer_rows(rows_of_chain(step));
}

}  // namespace

std::optional<Link> as_link(const Node& node, std::size_t place) {
  if (node.output().type() != f32) return std::nullopt;
  const std::optional<Pointwise> function = find_pointwise(*node.op, node.attributes);
  if (!function) return std::nullopt;
  Link link{.function = *function, .operand_first = place == 1, .output = node.output().id()};
  if (node.inputs.size() == 2) link.operand = node.inputs[1 - place].id();
  return link;
}

Order leading_order(std::span<const View> views, const Shape& shape) {
  return std::ranges::max_element(views, {}, [](const View& view) { return view.size(); })->broadcast_to(shape).order();
}

void plan_chain(Planner& planner) {
  const std::vector<Link>& chain = planner.layer().chain;
  ValueId start = planner.layer().chain_start;
  for (auto first = chain.begin(); first != chain.end();) {
    const Shape shape = planner.shape_of(first->output);
    const auto end =
        std::find_if(first, chain.end(), [&](const Link& link) { return planner.shape_of(link.output) != shape; });
    plan_links(planner, start, {first, end}, shape);
    start = std::prev(end)->output;
    first = end;
  }
}

Destination::Destination(Planner& planner, const Layout& layout, bool in_registers) {
  const Layer& layer = planner.layer();
  ValueId value = layer.outputs.front();
  if (!layer.chain.empty() && place_links(planner, layout)) {
    planner.take_chain();
    value = layer.chain.back().output;
    if (in_registers) move_links_to_registers();
  } else {
    links_.clear();
  }
  const View view = planner.allocate(value, layout);
  address_ = view.address;
  columns_ = view.size(std::span(layout.order).last(std::min(layout.column_axes, layout.order.size())));
  stride_ = view.row_stride(layout.order, layout.column_axes).value();
}

bool Destination::place_links(Planner& planner, const Layout& layout) {
  const Shape shape = planner.output_shape();
  if (planner.shape_of(planner.layer().chain.back().output) != shape) return false;
  const std::size_t column_count = std::min(layout.column_axes, shape.size());
  const auto columns = std::span(layout.order).last(column_count);
  const auto rows = std::span(layout.order).first(shape.size() - column_count);
  for (const Link& link : planner.layer().chain) {
    Operand operand;
    if (link.operand) {
      View view = planner.view(*link.operand);
      if (view.shape == shape) view = planner.arranged(view, layout);
      view = view.broadcast_to(shape);
      const std::optional<Index> row_stride = view.merged_stride(rows);
      const std::optional<Index> column_stride = view.size(columns) == 1 ? 1 : view.merged_stride(columns);
      if (!row_stride || (column_stride != 0 && column_stride != 1)) return false;
      operand = {view.address, *row_stride, *column_stride};
    }
    links_.push_back({&link, operand});
  }
  return true;
}

void Destination::move_links_to_registers() {
  auto next = links_.begin();
  for (; next != links_.end() && next->link->function.op == &ops::Add && next->operand.column_stride == 1; ++next) {
    if (residual_) break;
    (next->operand.row_stride == 0 && !bias_ ? bias_ : residual_) = next->operand;
  }
  if (next != links_.end() && next->link->function.op == &ops::Clamp) {
    bounds_.low = next->link->function.low;
    bounds_.high = next->link->function.high;
    ++next;
  }
  links_.erase(links_.begin(), next);
}

RowKernel Destination::describe_rows(Index rows, Index matrix_rows) const {
  const Index elements = matrix_rows * columns_;
  RowKernel kernel{
      .rows = rows, .output = address_, .row_bytes = elements * Index{sizeof(float)}, .dense = stride_ == columns_};
  for (const std::optional<Operand>& operand : {bias_, residual_}) {
    if (operand) kernel.side_inputs.push_back(operand->address.buffer);
  }
  for (const auto& [link, operand] : links_) {
    if (link->operand) kernel.side_inputs.push_back(operand.address.buffer);
    kernel.cycles += link_cycles(*link) * static_cast<double>(rows * elements);
  }
  return kernel;
}

Finish Destination::finish(const Frame& frame, Index row, Index column) const {
  Finish result = bounds_;
  if (bias_) result.bias = frame.at(bias_->address);
  if (residual_) {
    result.residual = frame.at(residual_->address);
    result.residual_stride = residual_->row_stride;
  }
  return result.from(row, column);
}

void Destination::complete(const Frame& frame, Index row, Index column, Index rows, Index columns, Index step) const {
  float* const out = at(frame, row, column);
  for (const auto& [link, operand] : links_) {
    Rows other;
    if (link->operand) {
      other = {frame.at(operand.address) + row * operand.row_stride + column * operand.column_stride,
               operand.row_stride * step, operand.column_stride};
    }
    apply_link(*link, {out, stride_ * step}, other, out, stride_ * step, rows, columns);
  }
}

}  // namespace tercet::cpu
