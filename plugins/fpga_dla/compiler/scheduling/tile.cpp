#include "plugins/fpga_dla/compiler/scheduling/tile.hpp"

#include <algorithm>
#include <utility>

#include "tercet/plugin/axes.hpp"

namespace tercet::fpga {
namespace {

Range clipped(std::int64_t first, std::int64_t count, std::int64_t size) {
  const std::int64_t low = std::clamp<std::int64_t>(first, 0, size - 1);
  return {low, std::clamp(first + count - 1, low, size - 1) - low + 1};
}

Box loadable(Box box, const Storage& storage, const View& view) {
  if (storage.images == 1) box.images = {};
  if (box.images.count > 1) box.columns = {0, view.width};
  return box;
}

void set_input(Compute& compute, const Sweep& sweep, const Box& tile, const Region& input) {
  const Axis& rows = sweep.rows;
  const Axis& columns = sweep.columns;
  const std::int64_t y = rows.start + tile.rows.first * rows.stride;
  const std::int64_t x = columns.start + tile.columns.first * columns.stride;
  compute.y_start = y - input.box.rows.first;
  compute.y_step = rows.stride;
  compute.tap_y_step = rows.dilation;
  compute.y_limit = input.box.rows.count;
  compute.x_start = x - input.box.columns.first;
  compute.x_step = columns.stride;
  compute.tap_x_step = compute.mode == Mode::winograd ? winograd_taps : columns.dilation;
  compute.x_limit = input.box.columns.count;

  compute.input = input.at(sweep.input.first_block + tile.blocks.first * sweep.block_step, tile.images.first, y, x);
  compute.input_block_stride = sweep.block_step * input.block_stride();
  compute.input_image_stride = input.image_stride();
  compute.input_row_stride = compute.y_step * input.row_stride();
  compute.input_column_stride = compute.x_step * input.column_stride();
  compute.depth_stride = input.block_stride();
  compute.tap_row_stride = compute.tap_y_step * input.row_stride();
  compute.tap_column_stride = compute.tap_x_step * input.column_stride();
}

void set_operand(Compute& compute, const Sweep& sweep, const Box& tile, const Region& operand) {
  compute.operand =
      operand.at(sweep.operand->first_block + tile.blocks.first, tile.images.first,
                 sweep.rows.operand_start + tile.rows.first, sweep.columns.operand_start + tile.columns.first);
  compute.operand_block_stride = operand.block_stride();
  compute.operand_image_stride = operand.image_stride();
  compute.operand_row_stride = operand.row_stride();
  compute.operand_column_stride = operand.column_stride();
}

void set_output(Compute& compute, const Sweep& sweep, const Box& tile, const Region& output) {
  compute.output_image_stride = output.image_stride();
  compute.output =
      output.at(sweep.output.first_block, tile.images.first, sweep.rows.output_start, sweep.columns.output_start);
  if (const std::optional<Scatter>& scatter = sweep.scatter) {
    const auto words = [&](Scatter::Step step) { return step.blocks * output.block_stride() + step.positions; };
    compute.output += scatter->start;
    compute.output_block_stride = words(scatter->block);
    compute.output_row_stride = words(scatter->row);
    compute.output_column_stride = words(scatter->column);
  } else {
    compute.output_block_stride = output.block_stride();
    compute.output_row_stride = sweep.rows.output_step * output.row_stride();
    compute.output_column_stride = sweep.columns.output_step * output.column_stride();
  }
  compute.output += tile.blocks.first * compute.output_block_stride +
                    tile.rows.first / sweep.row_group() * compute.output_row_stride +
                    tile.columns.first / sweep.column_group() * compute.output_column_stride;
}

/// For `vector` mode: the input's blocks take the place of the columns, a tile's worth in each step.
void spread_depth_over_slots(Compute& c, std::int64_t slots) {
  c.x_limit = std::exchange(c.depth, 1);
  c.tap_columns = ceil_div(c.x_limit, slots);
  c.input_column_stride = c.depth_stride;
  c.tap_column_stride = slots * c.depth_stride;
  c.x_start = 0;
  c.x_step = 1;
  c.tap_x_step = slots;
}

/// Makes the blocks the innermost axis, along which Norm and softmax run. The sweep has one tap and no padding.
void put_blocks_innermost(Compute& c) {
  const auto rotate = [](std::int64_t& blocks, std::int64_t& images, std::int64_t& rows, std::int64_t& columns) {
    std::swap(blocks, images);
    std::swap(images, rows);
    std::swap(rows, columns);
  };
  rotate(c.blocks, c.images, c.height, c.width);
  rotate(c.input_block_stride, c.input_image_stride, c.input_row_stride, c.input_column_stride);
  rotate(c.operand_block_stride, c.operand_image_stride, c.operand_row_stride, c.operand_column_stride);
  rotate(c.output_block_stride, c.output_image_stride, c.output_row_stride, c.output_column_stride);
  c.y_start = c.y_step = c.x_start = c.x_step = 0;
}

/// A tile of the feeder stays within a block, so one position of many blocks goes faster as a row of them.
bool is_better_as_row(const Compute& c) {
  return c.mode == Mode::maximum && c.steps() == 1 && c.height * c.width == 1 && c.blocks > c.images &&
         c.y_start >= 0 && c.y_start < c.y_limit && c.x_start >= 0 && c.x_start < c.x_limit &&
         c.activation != Activation::slope && (c.pool == Pool::bypass || c.pool_span == 1) && c.permute_words == 0;
}

/// For the softmax block: each row becomes an image of two rows, which both read it. There is one image so far.
void read_rows_twice(Compute& c) {
  c.images = std::exchange(c.height, 2);
  c.input_image_stride = std::exchange(c.input_row_stride, 0);
  c.output_image_stride = std::exchange(c.output_row_stride, 0);
}

/// For the permute block: each row is a word's worth of the axis that becomes the lanes. The other axis takes the place
/// of the images, of which the tile has one.
void put_groups_in_rows(Compute& c, const Scatter& scatter) {
  if (scatter.row_group > 1) {
    std::swap(c.height, c.width);
    std::swap(c.input_row_stride, c.input_column_stride);
    std::swap(c.output_row_stride, c.output_column_stride);
  }
  const std::int64_t group = std::max(scatter.row_group, scatter.column_group);
  c.permute_lanes = (c.width - 1) % group + 1;
  c.images = std::exchange(c.height, ceil_div(c.width, group));
  c.width = std::max(std::min(c.width, group), c.permute_words);
  c.input_image_stride = std::exchange(c.input_row_stride, group * c.input_column_stride);
  c.output_image_stride = std::exchange(c.output_row_stride, std::exchange(c.output_column_stride, scatter.lane));
  c.y_start = c.y_step = c.x_start = c.x_step = 0;
}

/// From words of features after the byte `base`.
void count_in_units(const Architecture& architecture, std::int64_t base, std::int64_t& address,
                    std::initializer_list<std::int64_t*> strides) {
  const int size = architecture.feature_bytes() / architecture.unit_bytes();
  address = base / architecture.unit_bytes() + address * size;
  for (std::int64_t* stride : strides) *stride *= size;
}

}  // namespace

std::int64_t Region::at(std::int64_t block, std::int64_t image, std::int64_t row, std::int64_t column) const {
  return address + (block - box.blocks.first) * block_stride() + (image - box.images.first) * image_stride() +
         (row - box.rows.first) * row_stride() + (column - box.columns.first) * column_stride();
}

Box whole_box(const Storage& storage, const View& view, Range images) {
  return {{0, storage.blocks}, storage.images == 1 ? Range{} : images, {0, view.height}, {0, view.width}};
}

Box input_box(const Sweep& sweep, const Storage& input, const Box& tile) {
  const auto reach = [](const Axis& axis, Range positions, std::int64_t size) {
    return clipped(axis.start + positions.first * axis.stride, axis.span(positions.count), size);
  };
  const Range blocks{sweep.input.first_block + tile.blocks.first * sweep.block_step,
                     (tile.blocks.count - 1) * sweep.block_step + sweep.depth};
  return loadable({blocks, tile.images, reach(sweep.rows, tile.rows, sweep.input.height),
                   reach(sweep.columns, tile.columns, sweep.input.width)},
                  input, sweep.input);
}

Box operand_box(const Sweep& sweep, const Storage& operand, const Box& tile) {
  const View& view = *sweep.operand;
  return loadable({{view.first_block + tile.blocks.first, tile.blocks.count},
                   tile.images,
                   clipped(sweep.rows.operand_start + tile.rows.first, tile.rows.count, view.height),
                   clipped(sweep.columns.operand_start + tile.columns.first, tile.columns.count, view.width)},
                  operand, view);
}

Load feature_load(const Architecture& architecture, std::int64_t base, const Region& from, const Region& to) {
  const Box& box = to.box;
  Load load{.planes = box.blocks.count,
            .source = from.at(box.blocks.first, box.images.first, box.rows.first, box.columns.first),
            .source_plane_stride = from.block_stride(),
            .destination = to.address,
            .destination_plane_stride = to.block_stride()};
  const bool whole_rows = box.columns == from.box.columns;
  load.words = whole_rows ? box.rows.count * box.columns.count : box.columns.count;
  load.rows = whole_rows ? box.images.count : box.rows.count;
  load.source_row_stride = whole_rows ? from.image_stride() : from.row_stride();
  load.destination_row_stride = load.words;
  // Longer runs make longer bursts.
  if (load.source_row_stride == load.words) load.words *= std::exchange(load.rows, 1);
  if (load.rows == 1 && load.source_plane_stride == load.words) load.words *= std::exchange(load.planes, 1);
  count_in_units(architecture, base, load.source, {&load.source_row_stride, &load.source_plane_stride});
  return load;
}

void write_to_memory(const Architecture& architecture, std::int64_t base, Compute& c) {
  c.to_memory = true;
  count_in_units(architecture, base, c.output,
                 {&c.output_block_stride, &c.output_image_stride, &c.output_row_stride, &c.output_column_stride});
}

Compute tile_compute(const Architecture& architecture, const Sweep& sweep, Mode mode, const Box& tile,
                     const Region& input, const Region& operand, const Region& output) {
  Compute compute = sweep.crossbar;
  compute.mode = mode;
  compute.twice = sweep.twice;
  compute.blocks = tile.blocks.count;
  compute.images = tile.images.count;
  compute.height = tile.rows.count;
  compute.width = tile.columns.count;
  compute.depth = sweep.depth;
  compute.tap_rows = sweep.rows.taps;
  compute.tap_columns = sweep.tap_columns(mode);
  set_input(compute, sweep, tile, input);
  if (sweep.operand) set_operand(compute, sweep, tile, operand);
  set_output(compute, sweep, tile, output);
  if (mode == Mode::vector) spread_depth_over_slots(compute, architecture.tile_slots);
  if (sweep.needs_all_blocks() || is_better_as_row(compute)) put_blocks_innermost(compute);
  if (compute.softmax_lanes != 0) read_rows_twice(compute);
  if (sweep.permutes()) put_groups_in_rows(compute, *sweep.scatter);
  return compute;
}

}  // namespace tercet::fpga
