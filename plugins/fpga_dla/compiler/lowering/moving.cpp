#include "plugins/fpga_dla/compiler/lowering/moving.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "plugins/fpga_dla/compiler/lowering/reshaping.hpp"
#include "tercet/plugin/axes.hpp"

namespace tercet::fpga {
namespace {

/// One digit of the positions that a copy reads.
struct Loop {
  Digit digit;
  std::int64_t input_stride = 1;
  Scatter::Step output;
  bool is_swapped = false;
};

std::vector<Loop> loops_of(const Arrangement& x, std::optional<std::size_t> swapped) {
  // Two of size 1 stand last, so that there are always a row and a column to choose.
  std::vector<Loop> loops(x.positions.size() + 2);
  std::int64_t stride = 1;
  for (std::size_t index = x.positions.size(); index-- > 0; stride *= x.positions[index].size) {
    loops[index] = {x.positions[index], stride};
  }
  if (swapped) loops[*swapped].is_swapped = true;
  return loops;
}

/// Takes the two loops that cover the most out of the list, as rows and columns. One of them is the swapped one.
std::pair<Loop, Loop> take_rows_and_columns(const Architecture& architecture, std::vector<Loop>& loops) {
  const auto take = [&](auto merit) {
    const auto best = std::ranges::max_element(loops, {}, merit);
    const Loop loop = *best;
    loops.erase(best);
    return loop;
  };
  const Loop first = take([](const Loop& loop) { return std::pair(loop.is_swapped, loop.digit.size); });
  // As columns, a word's worth of swapped positions is loaded with all that lies between them.
  const bool may_be_columns =
      !first.is_swapped || architecture.c_vec * first.input_stride <= architecture.buffer_words / 4;
  const Loop second = take(
      [&](const Loop& loop) { return may_be_columns || loop.input_stride < first.input_stride ? loop.digit.size : 0; });
  const bool is_outer = first.digit.size == 1 || (second.digit.size > 1 && first.input_stride > second.input_stride);
  return is_outer ? std::pair(first, second) : std::pair(second, first);
}

/// A sweep for each value of the loops that are neither its rows nor its columns.
void add_sweeps(SweepBuilder& builder, Sweep sweep, std::vector<Loop> loops, FeatureMap& y) {
  const auto [rows, columns] = take_rows_and_columns(builder.architecture, loops);
  const std::int64_t positions = sweep.input.height * sweep.input.width;
  sweep.input.width = rows.digit.size > 1 ? rows.input_stride : positions;
  sweep.input.height = positions / sweep.input.width;
  sweep.rows.count = rows.digit.size;
  sweep.columns = {.count = columns.digit.size, .stride = columns.input_stride};
  sweep.scatter->row = rows.output;
  sweep.scatter->column = columns.output;
  if (rows.is_swapped) sweep.scatter->row_group = builder.architecture.c_vec;
  if (columns.is_swapped) sweep.scatter->column_group = builder.architecture.c_vec;

  Shape sizes;
  for (const Loop& loop : loops) sizes.push_back(loop.digit.size);
  Ints index(sizes.size());
  do {
    Sweep each = sweep;
    std::int64_t start = 0;
    for (std::size_t place = 0; place < loops.size(); ++place) {
      start += index[place] * loops[place].input_stride;
      each.output.first_block += index[place] * loops[place].output.blocks;
      each.scatter->start += index[place] * loops[place].output.positions;
    }
    each.rows.start = start / sweep.input.width;
    each.columns.start = start % sweep.input.width;
    builder.add(std::move(each), y);
  } while (next_index(index, sizes));
}

/// Gives the loops that belong to `channel` their steps over the blocks, and adds them to y's lanes and channels.
void fold_into_blocks(std::vector<Loop>& loops, Digit channel, std::int64_t c_vec, Arrangement& y) {
  for (Loop& loop : std::views::reverse(loops)) {
    if (loop.is_swapped || !is_part_of(loop.digit, channel)) continue;
    Ints& lanes = y.map.lanes;
    const std::int64_t each = std::ssize(lanes);
    loop.output.blocks = each / c_vec;
    for (std::int64_t lane = 0; lane < each * (loop.digit.size - 1); ++lane) {
      lanes.push_back(lanes[lane] < 0 ? -1 : lanes[lane] + y.map.channels);
    }
    y.map.channels *= loop.digit.size;
    y.channels.insert(y.channels.begin(), loop.digit);
  }
}

/// The lane of each of x's channels.
Ints lanes_by_channel(const FeatureMap& x) {
  Ints lanes(x.channels);
  for (std::int64_t lane = 0; lane < std::ssize(x.lanes); ++lane) {
    if (x.lanes[lane] >= 0) lanes[x.lanes[lane]] = lane;
  }
  return lanes;
}

}  // namespace

Arrangement moved(SweepBuilder& builder, Arrangement x, Digit channel, std::optional<std::size_t> swapped) {
  const std::int64_t c_vec = builder.architecture.c_vec;
  std::vector<Loop> loops = loops_of(x, swapped);
  Arrangement y{x.map, x.channels};
  // The old lanes as positions. If they have holes or another order, they lie innermost, and are gathered after.
  const Ints old_lanes = lanes_by_channel(x.map);
  const bool is_dense = old_lanes == axis_range(0, x.map.channels);
  Loop lanes;
  std::vector<Loop*> placed;
  if (swapped) {
    y.channels = {loops[*swapped].digit};
    y.map.channels = y.channels.front().size;
    y.map.lanes = builder.dense_lanes(y.map.channels);
    loops[*swapped].output.blocks = 1;
    lanes.digit = {std::ranges::max(old_lanes) + 1, is_dense && !x.channels.empty() ? x.channels.front().weight : 0};
    placed.push_back(&lanes);
  }
  fold_into_blocks(loops, channel, c_vec, y);

  for (Loop& loop : loops) {
    if (loop.output.blocks == 0 && loop.digit.size > 1) placed.push_back(&loop);
  }
  std::ranges::sort(placed, {}, [](const Loop* loop) { return loop->digit.weight; });
  std::int64_t positions = 1;
  for (Loop* loop : placed) {
    loop->output.positions = std::exchange(positions, positions * loop->digit.size);
    const Digits digits = loop == &lanes ? x.channels : Digits{loop->digit};
    y.positions.insert(y.positions.begin(), digits.begin(), digits.end());
  }
  y.map = builder.create({x.map.images, y.map.channels, 1, positions}, std::move(y.map.lanes));

  Sweep sweep{.pass = builder.pass,
              .blocks = builder.blocks_of(x.map),
              .images = x.map.images,
              .input = x.map.view,
              .output = y.map.view,
              .scatter = Scatter{}};
  if (!swapped) add_sweeps(builder, sweep, loops, y.map);
  // Whole words of lanes, and then what is left.
  for (std::int64_t done = 0; swapped && done < lanes.digit.size; done += sweep.blocks * sweep.crossbar.permute_words) {
    sweep.crossbar.permute_words = std::min(lanes.digit.size - done, c_vec);
    sweep.blocks = (lanes.digit.size - done) / sweep.crossbar.permute_words;
    sweep.input.first_block = x.map.view.first_block + done / c_vec;
    sweep.scatter = {.start = done * lanes.output.positions,
                     .block = {.positions = c_vec * lanes.output.positions},
                     .lane = lanes.output.positions};
    add_sweeps(builder, sweep, loops, y.map);
  }
  if (swapped && !is_dense) {
    y.map.view.height = positions / lanes.digit.size;
    y.map.view.width = lanes.digit.size;
    y.map = resampled(builder, y.map, axis_range(0, y.map.view.height), old_lanes);
  }
  y.map.writers.clear();
  return y;
}

}  // namespace tercet::fpga
