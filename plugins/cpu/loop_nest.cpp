#include "plugins/cpu/loop_nest.hpp"

#include <algorithm>

namespace tercet::cpu {
namespace {

constexpr Index block_elements = 4096;
/// Blocks that split an axis do so at multiples of the widest vector.
constexpr Index granule = 16;
constexpr Index transposed_columns = 64;

Index even_piece(Index size, Index most) {
  if (size <= most) return size;
  const Index piece = ceil_div(size, ceil_div(size, most));
  return piece > granule ? round_up(piece, granule) : piece;
}

}  // namespace

LoopNest::LoopNest(std::span<const View> operands, bool transposing) {
  const View& lead = operands.front();
  if (lead.size() == 0) return;
  const Order order = lead.order();
  std::vector<Loop> loops;
  for (std::size_t place = order.size(); place-- > 0;) {
    if (lead.shape[order[place]] == 1) break;
    Loop loop{lead.shape[order[place]]};
    bool continues = !loops.empty();
    for (std::size_t operand = 0; operand < operands.size(); ++operand) {
      loop.strides[operand] = operands[operand].strides[order[place]];
      continues = continues && loop.strides[operand] == loops.back().strides[operand] * loops.back().size;
    }
    if (continues) {
      loops.back().size *= loop.size;
    } else {
      loops.push_back(loop);
    }
  }
  if (loops.empty()) loops.emplace_back().strides.fill(1);
  if (loops.size() == 1) loops.emplace_back();

  const auto contiguous =
      std::find_if(loops.begin() + 1, loops.end(), [](const Loop& loop) { return loop.strides[1] == 1; });
  transposing = transposing && loops[0].strides[1] != 1 && contiguous != loops.end();
  if (transposing) std::rotate(loops.begin() + 1, contiguous, contiguous + 1);

  columns_ = loops[0];
  rows_ = loops[1];
  outer_.assign(loops.begin() + 2, loops.end());
  block_columns_ = even_piece(columns_.size, transposing ? transposed_columns : block_elements);
  block_rows_ = even_piece(rows_.size, std::max<Index>(block_elements / block_columns_, 1));
  block_count_ = ceil_div(columns_.size, block_columns_) * ceil_div(rows_.size, block_rows_);
  for (const Loop& loop : outer_) block_count_ *= loop.size;
}

LoopNest::Block LoopNest::block(Index index) const {
  Block result{};
  const auto enter = [&](const Loop& loop, Index piece) {
    const Index pieces = ceil_div(loop.size, piece);
    const Index start = index % pieces * piece;
    index /= pieces;
    for (std::size_t operand = 0; operand < max_operands; ++operand)
      result.offsets[operand] += start * loop.strides[operand];
    return std::min(piece, loop.size - start);
  };
  result.columns = enter(columns_, block_columns_);
  result.rows = enter(rows_, block_rows_);
  for (const Loop& loop : outer_) enter(loop, 1);
  return result;
}

void LoopNest::for_each_block_of(Span rows, const std::function<void(const Block&)>& visit) const {
  const Index piece = std::max<Index>(block_elements / flat_columns(), 1);
  for (Index first = rows.begin; first < rows.end; first += piece) {
    const Index count = std::min(piece, rows.end - first);
    Block part = rows_.size > 1 ? Block{count, columns_.size, {}} : Block{1, count, {}};
    for (std::size_t operand = 0; operand < max_operands; ++operand)
      part.offsets[operand] = first * flat_stride(operand);
    visit(part);
  }
}

AxisWalk::AxisWalk(const View& view, const Ints& axes) : size_(view.size(axes)) {
  for (std::size_t place = axes.size(); place-- > 0;) {
    const Index size = view.shape[axes[place]];
    const Index stride = view.strides[axes[place]];
    if (size <= 1) continue;
    if (sizes_.back() == 1) strides_.back() = stride;
    if (stride == strides_.back() * sizes_.back()) {
      sizes_.back() *= size;
    } else {
      sizes_.push_back(size);
      strides_.push_back(stride);
    }
  }
}

bool AxisWalk::is_rising() const {
  Index span = 0;
  for (std::size_t axis = 0; axis < sizes_.size(); ++axis) {
    if (strides_[axis] < span) return false;
    span += (sizes_[axis] - 1) * strides_[axis];
  }
  return true;
}

Span AxisWalk::extent() const {
  Span result{0, 1};
  for (std::size_t axis = 0; axis < sizes_.size(); ++axis) {
    (strides_[axis] < 0 ? result.begin : result.end) += (sizes_[axis] - 1) * strides_[axis];
  }
  return result;
}

Index AxisWalk::offset(Index position) const {
  Index result = 0;
  for (std::size_t axis = 0; axis + 1 < sizes_.size(); position /= sizes_[axis++]) {
    result += position % sizes_[axis] * strides_[axis];
  }
  return result + position * strides_.back();
}

void AxisWalk::fill(Index first, Index count, Index* offsets) const {
  for (Index done = 0; done < count;) {
    const Index run = std::min(count - done, sizes_[0] - (first + done) % sizes_[0]);
    const Index start = offset(first + done);
    const Index stride = strides_[0];
    for (Index place = 0; place < run; ++place) offsets[done + place] = start + place * stride;
    done += run;
  }
}

std::vector<Index> AxisWalk::all() const {
  std::vector<Index> offsets(size_);
  fill(0, size_, offsets.data());
  return offsets;
}

}  // namespace tercet::cpu
