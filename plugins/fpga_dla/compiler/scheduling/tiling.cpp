#include "plugins/fpga_dla/compiler/scheduling/tiling.hpp"

#include <algorithm>

#include "plugins/fpga_dla/compiler/weights.hpp"
#include "plugins/fpga_dla/timing/cycle_model.hpp"
#include "tercet/plugin/axes.hpp"
#include "tercet/plugin/fail.hpp"

namespace tercet::fpga {
namespace {

/// The filter cache is a ring. With this many chunks in it, loads run far enough ahead to even out layers.
constexpr std::int64_t chunks_in_cache = 6;
constexpr std::int64_t most_copies = 4;
constexpr std::int64_t longest_tile_side = longest_side / 2;

/// Falling sizes that cut `count` into nearly equal parts, in multiples of `unit`, each about `ratio` of the last.
Ints part_sizes(std::int64_t count, std::int64_t unit, double ratio) {
  const std::int64_t units = ceil_div(count, unit);
  Ints sizes;
  for (std::int64_t most = std::min(units, std::max<std::int64_t>(longest_tile_side / unit, 1)); most > 0;) {
    const std::int64_t size = ceil_div(units, ceil_div(units, most));
    sizes.push_back(std::min(size * unit, count));
    most = static_cast<std::int64_t>(static_cast<double>(size) * ratio);
  }
  return sizes;
}

class TileSearch {
 public:
  TileSearch(const Architecture& architecture, std::span<const Storage> storages, const Sweep& sweep,
             const Surroundings& surroundings)
      : architecture_(architecture), storages_(storages), sweep_(sweep), around_(surroundings) {}

  void try_mode(Mode mode) {
    const std::int64_t slots = sweep_.filter_slots(architecture_, mode);
    if (slots > cache_slots()) return;
    std::int64_t chunk = sweep_.has_biases() ? bias_group(architecture_) : sweep_.blocks;
    if (slots > 0 && !keeps_filters(slots))
      chunk = std::clamp<std::int64_t>(cache_slots() / chunks_in_cache / slots, 1, chunk);
    // With nothing to load, the largest tile is the best, unless a strip avoids conflicts.
    const bool stages = around_.stages_input || around_.stages_operand;
    const auto sizes = [&](std::int64_t count, std::int64_t unit, double ratio) {
      return part_sizes(count, unit, stages ? ratio : 0);
    };
    const Ints chunks = sweep_.needs_all_blocks() ? Ints{sweep_.blocks} : sizes(std::min(chunk, sweep_.blocks), 1, 0.5);
    const bool cuts_columns = stages || (rows_may_conflict(mode) && filters_stay(slots, chunks.front()));

    const std::int64_t unit = sweep_.column_group() * (mode == Mode::winograd ? winograd_outputs : 1);
    for (const std::int64_t columns : part_sizes(sweep_.columns.count, unit, cuts_columns ? 0.6 : 0)) {
      for (const std::int64_t rows : sizes(sweep_.rows.count, sweep_.row_group(), 0.8)) {
        const bool whole = rows == sweep_.rows.count && columns == sweep_.columns.count;
        for (const std::int64_t images : whole && !sweep_.permutes() ? sizes(around_.images, 1, 0.7) : Ints{1}) {
          for (const std::int64_t blocks : chunks) try_tile(mode, {{0, blocks}, {0, images}, {0, rows}, {0, columns}});
        }
      }
    }
  }

  Tiling best() const {
    if (!best_) fail("no tile of it fits the overlay's buffers");
    return *best_;
  }

 private:
  std::int64_t cache_slots() const { return architecture_.filter_slots(); }

  /// Whether the filters are still on chip from the step before, so that nothing is gained by loading them in parts.
  bool keeps_filters(std::int64_t slots) const { return sweep_.weights_of && sweep_.blocks * slots <= cache_slots(); }

  bool filters_stay(std::int64_t slots, std::int64_t blocks) const {
    return ceil_div(sweep_.blocks, blocks) * round_up(blocks * slots, architecture_.tile_slots) <= cache_slots();
  }

  /// With a stride, the end of one row and the start of the next may lie in the same banks. A second pass hides that.
  bool rows_may_conflict(Mode mode) const {
    return mode == Mode::direct && architecture_.passes() == 1 && sweep_.columns.stride > 1;
  }

  /// The input of a tile that no border cuts short.
  Box widest_input(const Box& tile) const {
    Box box = input_box(sweep_, storages_[sweep_.input.storage], tile);
    box.rows.count = std::min(sweep_.rows.span(tile.rows.count), sweep_.input.height);
    if (box.images.count == 1)
      box.columns.count = std::min(sweep_.columns.span(tile.columns.count), sweep_.input.width);
    return box;
  }

  void try_tile(Mode mode, const Box& tile) {
    Tiling tiling{.mode = mode, .tile = tile};
    Box input = whole_box(storages_[sweep_.input.storage], sweep_.input, {0, around_.images});
    if (around_.stages_input) {
      input = widest_input(tile);
      tiling.input_words = input.words();
    }
    if (around_.stages_operand) {
      tiling.operand_words = operand_box(sweep_, storages_[sweep_.operand->storage], tile).words();
    }
    const std::int64_t staged = tiling.input_words + tiling.operand_words;
    if (staged > around_.scratch_words || std::max(input.rows.count, input.columns.count) > longest_side) return;
    tiling.copies = staged > 0 ? std::min(around_.scratch_words / staged, most_copies) : 1;
    tiling.cycles = estimate(tiling, input);
    if (!best_ || tiling.cycles < best_->cycles) best_ = tiling;
  }

  std::int64_t estimate(const Tiling& tiling, const Box& input) const {
    const Box& tile = tiling.tile;
    const std::int64_t places = ceil_div(around_.images, tile.images.count) *
                                ceil_div(sweep_.rows.count, tile.rows.count) *
                                ceil_div(sweep_.columns.count, tile.columns.count);
    const std::int64_t chunks = ceil_div(sweep_.blocks, tile.blocks.count);
    const std::int64_t latency = cost_of(architecture_, Instruction{}).cycles;

    Instruction instruction{.is_compute = true};
    instruction.compute = tile_compute(architecture_, sweep_, tiling.mode, tile, {0, input}, {}, {0, tile});
    if (around_.writes_memory) write_to_memory(architecture_, 0, instruction.compute);
    const Cost cost = cost_of(architecture_, instruction);
    const auto for_all_tiles = [&](std::int64_t each) { return places * sweep_.blocks * each / tile.blocks.count; };
    const std::int64_t computing = for_all_tiles(std::max(cost.cycles, 2 * latency));

    const auto load = [&](std::int64_t words, Target target = Target::features) {
      return words > 0 ? cost_of(architecture_, {.load = {.target = target, .words = words}}).cycles + 1 : 0;
    };
    const std::int64_t features = places * (load(tiling.input_words) * (sweep_.block_step > 0 ? chunks : 1) +
                                            load(tiling.operand_words) * chunks);
    const std::int64_t slots = sweep_.filter_slots(architecture_, tiling.mode);
    const std::int64_t chunk_load =
        load(tile.blocks.count * slots * slot_words(architecture_, tiling.mode), Target::filters);
    const bool stays = filters_stay(slots, tile.blocks.count);
    const std::int64_t filters = keeps_filters(slots) ? 0 : for_all_tiles(chunk_load) / (stays ? places : 1);

    // Loads hide behind computes only where there is room for the next beside the present one.
    const std::int64_t first_features = load(tiling.input_words) + load(tiling.operand_words);
    const std::int64_t exposed =
        (tiling.copies > 1 ? first_features : features) + (2 * tile.blocks.count * slots > cache_slots() ? filters : 0);
    return std::max(computing + exposed, features + filters + for_all_tiles(cost.bus_words));
  }

  const Architecture& architecture_;
  std::span<const Storage> storages_;
  const Sweep& sweep_;
  const Surroundings& around_;
  std::optional<Tiling> best_;
};

}  // namespace

Tiling choose_tiling(const Architecture& architecture, std::span<const Storage> storages, const Sweep& sweep,
                     const Surroundings& surroundings) {
  TileSearch search(architecture, storages, sweep, surroundings);
  // A binary array has no depthwise mode, and takes such filters as diagonal ones.
  search.try_mode(architecture.is_binary() && sweep.mode == Mode::depthwise ? Mode::direct : sweep.mode);
  const Axis& columns = sweep.columns;
  if (sweep.may_use_winograd && columns.taps > 1 && columns.stride == 1 && columns.dilation == 1) {
    search.try_mode(Mode::winograd);
  }
  const auto reads_one = [](const Axis& axis, std::int64_t size) {
    return axis.count == 1 && axis.taps == 1 && axis.start >= 0 && axis.start < size;
  };
  if (architecture.has_recurrent && sweep.mode == Mode::direct && !sweep.twice &&
      sweep.depth < 1 << Compute::tap_columns_bits && reads_one(sweep.rows, sweep.input.height) &&
      reads_one(columns, sweep.input.width)) {
    search.try_mode(Mode::vector);
  }
  return search.best();
}

}  // namespace tercet::fpga
