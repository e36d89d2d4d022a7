#include "plugins/fpga_dla/compiler/lowering/cutting.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "tercet/plugin/axes.hpp"
#include "tercet/plugin/fail.hpp"

namespace tercet::fpga {
namespace {

/// Gives parts of a sweep, each with only its own lanes.
class Parts {
 public:
  Parts(const Architecture& architecture, Sweep sweep)
      : c_vec_(architecture.c_vec),
        inputs_(std::exchange(sweep.input_lanes, {})),
        outputs_(std::exchange(sweep.output_lanes, {})),
        whole_(std::move(sweep)) {}

  /// Without its lanes.
  const Sweep& whole() const { return whole_; }

  Sweep take(std::int64_t first_block, std::int64_t blocks, std::int64_t first_input, std::int64_t depth,
             std::int64_t block_step) const {
    Sweep part = whole_;
    part.blocks = blocks;
    part.depth = depth;
    part.block_step = block_step;
    part.input.first_block += first_input;
    part.output.first_block += first_block;
    const auto inputs = inputs_.begin() + first_input * c_vec_;
    part.input_lanes.assign(inputs, inputs + ((blocks - 1) * block_step + depth) * c_vec_);
    const auto outputs = outputs_.begin() + first_block * c_vec_;
    part.output_lanes.assign(outputs, outputs + blocks * c_vec_);
    return part;
  }

 private:
  std::int64_t c_vec_;
  std::vector<Lane> inputs_;
  std::vector<OutputLane> outputs_;
  Sweep whole_;
};

struct BlockRange {
  std::int64_t first = INT64_MAX;
  std::int64_t last = 0;

  void include(const BlockRange& other) { *this = {std::min(first, other.first), std::max(last, other.last)}; }
  std::int64_t depth() const { return last - first + 1; }
};

/// For each output block, the input blocks in which its groups lie.
std::vector<BlockRange> inputs_by_block(const Sweep& sweep, std::int64_t c_vec) {
  const std::int64_t last_channel = std::ranges::max(sweep.input_lanes, {}, &Lane::channel).channel;
  std::vector<BlockRange> groups(last_channel / sweep.kernel.inputs + 1);
  for (std::int64_t lane = 0; lane < std::ssize(sweep.input_lanes); ++lane) {
    const std::int64_t channel = sweep.input_lanes[lane].channel;
    if (channel >= 0) groups[channel / sweep.kernel.inputs].include({lane / c_vec, lane / c_vec});
  }
  std::vector<BlockRange> ranges(sweep.blocks);
  for (std::int64_t lane = 0; lane < std::ssize(sweep.output_lanes); ++lane) {
    const std::int64_t filter = sweep.output_lanes[lane].filter;
    if (filter >= 0) ranges[lane / c_vec].include(groups[filter / sweep.kernel.outputs]);
  }
  for (BlockRange& range : ranges) range.first = std::min(range.first, range.last);
  return ranges;
}

/// The sweep with as much of its sum as fits.
Sweep largest_piece(const Architecture& architecture, Sweep sweep) {
  const std::array whole{sweep.depth, sweep.rows.taps, sweep.columns.taps};
  const std::array piece{&sweep.depth, &sweep.rows.taps, &sweep.columns.taps};
  sweep.operand = View{};
  while (!fits(architecture, sweep)) {
    // A wide window is cut before the depth, since tiles would load mostly its margins.
    const bool is_wide = sweep.rows.span() * sweep.columns.span() > architecture.buffer_words / 16;
    const std::size_t taller = sweep.rows.span() >= sweep.columns.span() ? 1 : 2;
    const std::size_t axis = sweep.depth > 1 && !is_wide ? 0 : taller;
    *piece[axis] = ceil_div(whole[axis], ceil_div(whole[axis], *piece[axis] - 1));
  }
  return sweep;
}

void keep_taps(Axis& axis, std::int64_t first, std::int64_t most) {
  axis.start += first * axis.dilation;
  axis.first_tap += first * axis.tap_step;
  axis.taps = std::min(most, axis.taps - first);
}

}  // namespace

std::vector<Sweep> cut_groups(const Architecture& architecture, Sweep sweep) {
  const std::vector<BlockRange> ranges = inputs_by_block(sweep, architecture.c_vec);
  const std::int64_t blocks = sweep.blocks;
  const Parts parts(architecture, std::move(sweep));
  std::vector<Sweep> runs;
  for (std::int64_t first = 0, end = 0; first < blocks; first = end) {
    const BlockRange& range = ranges[first];
    const std::int64_t step = std::max<std::int64_t>(ranges[std::min(first + 1, blocks - 1)].first - range.first, 0);
    while (end < blocks && ranges[end].depth() == range.depth() &&
           ranges[end].first == range.first + (end - first) * step) {
      ++end;
    }
    runs.push_back(parts.take(first, end - first, range.first, range.depth(), end - first > 1 ? step : 0));
  }
  return runs;
}

std::vector<Sweep> cut_sums(const Architecture& architecture, Sweep sweep) {
  std::vector<Sweep> pieces;
  if (fits(architecture, sweep)) {
    pieces.push_back(std::move(sweep));
    return pieces;
  }
  if (sweep.mode == Mode::maximum || !architecture.has_eltwise) fail("its window does not fit the overlay's buffers");
  const Parts parts(architecture, std::move(sweep));
  const Sweep& whole = parts.whole();
  const Sweep size = largest_piece(architecture, whole);
  const Shape grid{ceil_div(whole.depth, size.depth), ceil_div(whole.rows.taps, size.rows.taps),
                   ceil_div(whole.columns.taps, size.columns.taps)};
  Ints place(grid.size());
  do {
    const std::int64_t first = place[0] * size.depth;
    Sweep piece = parts.take(0, whole.blocks, first, std::min(size.depth, whole.depth - first), whole.block_step);
    keep_taps(piece.rows, place[1] * size.rows.taps, size.rows.taps);
    keep_taps(piece.columns, place[2] * size.columns.taps, size.columns.taps);
    pieces.push_back(std::move(piece));
  } while (next_index(place, grid));
  return pieces;
}

}  // namespace tercet::fpga
