#include "plugins/gpu/layers/product.hpp"

#include <algorithm>

namespace tercet::gpu {
namespace {

constexpr Index likely_size = 64;

bool has_known_sizes(const Node& node) {
  return std::ranges::all_of(node.inputs, [](Value input) { return is_static(input.shape()); });
}

/// Stand-ins for the vectors of a MatMul make both operands [batch..., outer, depth].
View as_matrices(View view, bool depth_is_last) {
  if (view.rank() == 1) return view.broadcast_to({1, view.shape[0]});
  Order order = row_major(view.rank());
  if (!depth_is_last) std::swap(order.end()[-1], order.end()[-2]);
  return view.transposed(order);
}

View shape_only(const Shape& shape) { return View::dense({}, f32, shape, row_major(shape.size())); }

/// Where `b` is one matrix for all batches, they are only more rows.
bool is_one_matrix(const View& b) { return b.size(axis_range(0, b.rank() - 2)) == 1; }

void plan_matmul(Planner& planner, const Product& product, const View& given_b) {
  const Shape shape = planner.output_shape();
  const bool has_rows = planner.operands()[0].rank() > 1;
  const bool has_columns = planner.operands()[1].rank() > 1;
  const Index batch_rank = std::ssize(shape) - (has_rows ? 1 : 0) - (has_columns ? 1 : 0);
  const auto with_rank = [&](const View& view) {
    Shape sizes(batch_rank + 2 - view.rank(), 1);
    sizes.insert(sizes.end(), view.shape.begin(), view.shape.end());
    return view.broadcast_to(sizes);
  };
  const auto with_batches = [&](const View& view) {
    Shape sizes(shape.begin(), shape.begin() + batch_rank);
    sizes.insert(sizes.end(), view.shape.end() - 2, view.shape.end());
    return view.broadcast_to(sizes);
  };

  View a = with_rank(as_matrices(planner.input(0), !planner.attributes().flag("transpose_a")));
  const bool folds_batches = is_one_matrix(given_b);
  const Ints batch_axes = folds_batches ? Ints() : axis_range(0, batch_rank);
  const Ints row_axes = folds_batches ? Axes::of(with_innermost(a.order(), {batch_rank + 1})).rows : Ints{batch_rank};
  a = with_batches(product_operand(planner, product, a, row_axes));
  View b = with_batches(product_operand(planner, product, with_rank(given_b), {batch_rank}));
  if (!try_bind(a, {batch_axes})) a = planner.packed(a, a.type, product.chunk(), row_major(a.rank()));
  if (!try_bind(b, {batch_axes})) b = planner.packed(b, b.type, product.chunk(), row_major(b.rank()));

  Axes axes{folds_batches ? row_axes : axis_range(0, batch_rank + 1)};
  if (!has_rows) std::erase(axes.rows, batch_rank);
  if (has_columns) axes.columns = {std::ssize(shape) - 1};
  const int rows = to_int(a.size(row_axes));
  const ProductSizes sizes{.batches = to_int(a.size(batch_axes)),
                           .rows = rows,
                           .columns = to_int(b.shape[batch_rank]),
                           .depth = to_int(a.shape.back()),
                           .a_row_stride = to_int(a.merged_stride(row_axes).value_or(0)),
                           .b_row_stride = to_int(b.strides[batch_rank]),
                           .batch_rows = rows};
  const ProductCall call{sizes, planner.bind(a, {batch_axes}), planner.bind(b, {batch_axes}), planner.macs()};
  product.plan(planner, call, planner.target(axes));
}

PlanFunction compile_matmul(Draft& draft) {
  const Node& node = draft.node;
  const auto arrange_b = [last = node.attributes.flag("transpose_b")](const View& b) { return as_matrices(b, last); };
  const View a = as_matrices(shape_only(guessed(node.inputs[0].shape())), !node.attributes.flag("transpose_a"));
  const View b = arrange_b(shape_only(guessed(node.inputs[1].shape())));
  const Index columns = b.shape.end()[-2];
  const Index all_rows = element_count(guessed(node.output().shape())) / std::max<Index>(columns, 1);
  const Index rows = is_one_matrix(b) ? all_rows : a.shape.end()[-2];
  Product product(draft, {all_rows / std::max<Index>(rows, 1), rows, columns, b.shape.back()}, 0);
  product.prepare(draft, draft.layer.chain);
  if (!node.inputs[1].known()) {
    return [=](Planner& planner) { plan_matmul(planner, product, arrange_b(planner.input(1))); };
  }
  const ProductWeights weights(draft, product.type(), product.chunk(), arrange_b);
  return [=](Planner& planner) { plan_matmul(planner, product, weights.view(planner)); };
}

}  // namespace

Product::Product(Draft& draft, const Problem& guess, int window_axes)
    : model_(&draft.compilation.model),
      type_(draft.compilation.stored),
      chunk_(model_->tiles().back()->core == Core::tensor ? 8 : 4),
      uses_ptx_(draft.compilation.settings.tensor_cores == TensorCores::ptx),
      window_axes_(window_axes) {
  Chooser& chooser = draft.compilation.chooser;
  if (has_known_sizes(draft.node) || chooser.forced()) {
    draft.layer.decision = chooser.choose(guess, draft.node.op->name);
    settled_ = draft.layer.decision->choice;
    tiles_ = {settled_->tile};
  } else {
    std::ranges::copy_if(model_->tiles(), std::back_inserter(tiles_),
                         [](const Tile* tile) { return tile->for_any_size; });
  }
  winograd_ = (settled_ ? *settled_ : model_->ranked(guess, tiles_).front()).winograd;
  if (winograd_) window_axes_ = 0;
}

void Product::prepare(const Draft& draft, const Chain& chain) {
  for (const Tile* tile : tiles_) {
    Source source = draft.for_stored_type(tile->source()).define("WINDOW_AXES", window_axes_);
    if (uses_ptx_ && tile->core == Core::tensor) source.define("PTX");
    programs_[tile] = draft.program(chain.appended_to(std::move(source)));
  }
  if (!settled_ || settled_->parts > 1) adding_ = draft.program(chain.appended_to(elementwise_source()));
}

void Product::plan(Planner& planner, ProductCall call, const Target& target) const {
  ProductSizes& sizes = call.sizes;
  Choice choice =
      settled_ ? *settled_ : model_->ranked({sizes.batches, sizes.rows, sizes.columns, sizes.depth}, tiles_).front();
  choice.winograd = winograd_;
  const Tile& tile = *choice.tile;
  sizes.part_rows = target.result.rows;
  sizes.part_depth = to_int(round_up(ceil_div(sizes.depth, choice.parts), tile.round_depth()));
  sizes.row_tiles = divisor(ceil_div(sizes.rows, tile.rows));
  sizes.column_tiles = divisor(ceil_div(sizes.columns, tile.columns));
  sizes.parts = divisor(choice.parts);
  const Index groups = choice.parts * sizes.batches * sizes.row_tiles.size * sizes.column_tiles.size;
  const Launch launch{choice.name(), programs_.at(&tile), groups * tile.threads(), {call.a, call.b}, call.macs};
  if (choice.parts == 1) {
    planner.launch(launch, sizes, target);
    return;
  }
  const Axes axes{{0}, {1}};
  const View parts = planner.temporary(f32, {choice.parts * target.result.rows, target.result.columns}, {0, 1});
  planner.launch(launch, sizes, Planner::plain_target(parts, axes));
  planner.launch({"add_parts", adding_, target.quads(), {planner.bind(parts, axes)}}, CountSizes{sizes.parts.size},
                 target);
}

Shape guessed(const PartialShape& shape) {
  Shape sizes;
  for (const Dim size : shape) sizes.push_back(size.value_or(sizes.empty() ? 1 : likely_size));
  return sizes;
}

Chain no_links() {
  Chain chain;
  chain.standardise();
  return chain;
}

View product_operand(Planner& planner, const Product& product, const View& view, const Ints& row_axes) {
  const bool fits =
      view.type == product.type() && lies_in_chunks(view, product.chunk()) && view.merged_stride(row_axes);
  if (fits) return view;
  Order order = view.order();
  for (const Index axis : row_axes) order = with_innermost(order, {axis});
  return planner.packed(view, product.type(), product.chunk(), order);
}

ProductWeights::ProductWeights(Draft& draft, ElementType type, Index chunk, Arrange arrange)
    : type_(type), chunk_(chunk), arrange_(std::move(arrange)) {
  const Value weights = draft.node.inputs[1];
  if (!weights.known()) return;
  packed_ = draft.compilation.constants.rearranged(weights, arrange_(shape_only(weights.known().shape())), type, chunk);
  draft.packed_input = 1;
}

View ProductWeights::view(Planner& planner) const {
  if (packed_.memory) return planner.constant(packed_);
  const View arranged = arrange_(planner.input(1));
  return planner.packed(arranged, type_, chunk_, row_major(arranged.rank()));
}

std::vector<Family> product_families() {
  using namespace ops;
  return {{.ops = {&MatMul}, .compile = compile_matmul, .stored_inputs = 2},
          {.ops = {&Convolution, &GroupConvolution}, .compile = compile_convolution, .stored_inputs = 2},
          {.ops = {&ConvolutionBackpropData, &GroupConvolutionBackpropData},
           .compile = compile_transposed_convolution,
           .stored_inputs = 2},
          {.ops = {&ScaledDotProductAttention}, .compile = compile_attention, .stored_inputs = 3}};
}

}  // namespace tercet::gpu
