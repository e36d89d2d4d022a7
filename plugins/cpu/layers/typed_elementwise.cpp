// Elementwise ops that take or give another type than f32: the masks and indices of text models and detectors.
#include <algorithm>
#include <cmath>
#include <utility>

#include "plugins/cpu/chain.hpp"
#include "plugins/cpu/copy.hpp"
#include "plugins/cpu/layers/kernels.hpp"
#include "plugins/cpu/simd/typed_rows.hpp"
#include "tercet/plugin/ops.hpp"
#include "tercet/plugin/type_dispatch.hpp"

namespace tercet::cpu {
namespace {

/// The most elements that a kernel gets at once.
constexpr Index piece_size = 1024;

/// Gives the pieces of one input's block as contiguous elements.
class Pieces {
 public:
  /// A piece of several rows has all the block's columns. It may be a copy, which lasts until the next call.
  const void* contiguous(Strided piece, Index rows, Index columns) {
    if ((piece.column_stride == 1 || columns == 1) && (rows == 1 || piece.row_stride == columns)) return piece.data;
    // What is broadcast comes again and again.
    if (const std::pair source(piece.data, rows * columns); std::exchange(copied_, source) != source)
      copy_block({copy_.data(), columns, 1, piece.type}, piece, rows, columns);
    return copy_.data();
  }

 private:
  alignas(64) std::array<std::byte, piece_size * sizeof(std::uint64_t)> copy_;
  std::pair<std::byte*, Index> copied_;
};

/// The rows of `out` are contiguous.
void apply_to_block(TypedFunction function, Strided out, std::span<const Strided> inputs,
                    const LoopNest::Block& block) {
  std::array<Pieces, TypedRow::max_inputs> pieces;
  const Index most_rows = out.row_stride == block.columns ? std::max<Index>(piece_size / block.columns, 1) : 1;
  for (Index row = 0; row < block.rows; row += most_rows) {
    for (Index column = 0; column < block.columns; column += piece_size) {
      const Index rows = std::min(most_rows, block.rows - row);
      const Index columns = std::min(piece_size, block.columns - column);
      TypedRow piece{.out = out.from(row, column).data, .size = rows * columns};
      for (std::size_t place = 0; place < inputs.size(); ++place)
        piece.inputs[place] = pieces[place].contiguous(inputs[place].from(row, column), rows, columns);
      function(piece);
    }
  }
}

void plan_rows(Planner& planner, TypedFunction function) {
  const Shape shape = planner.output_shape();
  std::vector<View> views(planner.operands().size());
  for (std::size_t input = 0; input < views.size(); ++input) views[input] = planner.input(input);
  const View out = planner.output(Layout::matrix(leading_order(views, shape)));
  for (View& view : views) view = view.broadcast_to(shape);
  views.insert(views.begin(), out);

  planner.add_step("elementwise", [=, nest = LoopNest(views)](const Frame& frame) {
    nest.for_each_block(frame.workers, 2, [&](const LoopNest::Block& block) {
      std::array<Strided, 1 + TypedRow::max_inputs> operands;
      for (std::size_t place = 0; place < views.size(); ++place)
        operands[place] = block_of(frame, nest, block, place, views[place].address, views[place].type);
      apply_to_block(function, operands[0], std::span(operands).subspan(1, views.size() - 1), block);
    });
  });
}

template <class T>
void plan_integer_clamp(Planner& planner) {
  const View source = planner.input(0);
  const Layout layout = Layout::dense(source.order());
  const T low = convert_element<T>(std::ceil(planner.attributes().real("min")));
  const T high = convert_element<T>(std::floor(planner.attributes().real("max")));
  planner.add_step("elementwise", [=, x = planner.arranged(source, layout).address,
                                   out = planner.output(layout).address, size = source.size()](const Frame& frame) {
    frame.workers.for_ranges(size, 1, [&](Index begin, Index end, int) {
      std::transform(frame.at<T>(x) + begin, frame.at<T>(x) + end, frame.at<T>(out) + begin,
                     [&](T value) { return std::min(std::max(value, low), high); });
    });
  });
}

}  // namespace

std::optional<Kernel> select_typed_elementwise(const Node& node, const Compilation& /*compilation*/) {
  if (node.is(ops::Clamp) && node.output().type() == i32) return Kernel{plan_integer_clamp<std::int32_t>};
  if (node.is(ops::Clamp) && node.output().type() == i64) return Kernel{plan_integer_clamp<std::int64_t>};
  const TypedFunction function = find_typed_function(node);
  if (function == nullptr) return std::nullopt;
  return Kernel{[function](Planner& planner) { plan_rows(planner, function); }};
}

}  // namespace tercet::cpu
