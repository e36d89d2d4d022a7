#include "plugins/fpga_dla/compiler/scheduling/emitter.hpp"

#include <algorithm>

#include "plugins/fpga_dla/compiler/weights.hpp"
#include "tercet/plugin/axes.hpp"

namespace tercet::fpga {
namespace {

using Space = Access::Space;

std::vector<Range> cut(Range whole, std::int64_t size) {
  std::vector<Range> parts;
  for (std::int64_t first = whole.first; first < whole.end(); first += size) {
    parts.push_back({first, std::min(size, whole.end() - first)});
  }
  return parts;
}

Access buffer_access(const Region& region) { return {Space::buffer, {region.address, region.box.words()}}; }
Access memory_access(const View& view) { return {Space::memory, {static_cast<std::int64_t>(view.storage), 1}}; }

}  // namespace

Emitter::Ring::Place Emitter::Ring::find(const Key& key, std::int64_t entries) {
  const auto [start, is_first] = starts_.try_emplace(key, head_);
  const bool is_new = is_first || head_ - start->second > size_;
  if (is_new) {
    start->second = head_;
    head_ += entries;
  }
  return {{start->second, entries}, is_new};
}

Emitter::Emitter(const Architecture& architecture, const LoweredGraph& graph, std::span<const Life> lives,
                 const Addresses& addresses, Stream& stream)
    : architecture_(architecture),
      graph_(graph),
      lives_(lives),
      addresses_(addresses),
      stream_(stream),
      filters_(architecture.filter_lines),
      biases_(architecture.bias_entries) {}

void Emitter::emit(const Stretch& stretch, std::int64_t images) {
  stretch_ = &stretch;
  for (const Range group : cut({0, images}, stretch.group)) {
    group_ = group;
    for (std::size_t index = stretch.first; index < stretch.end; ++index) emit_sweep(index);
  }
}

void Emitter::emit_sweep(std::size_t index) {
  const Sweep& sweep = graph_.sweeps[index];
  const Tiling& tiling = stretch_->tilings[index - stretch_->first];
  Staging inputs{stretch_->scratch[index - stretch_->first].first, tiling.input_words, tiling.copies};
  Staging operands{inputs.address + tiling.copies * tiling.input_words, tiling.operand_words, tiling.copies};
  for (const Range images : cut(group_, tiling.tile.images.count)) {
    for (const Range rows : cut({0, sweep.rows.count}, tiling.tile.rows.count)) {
      for (const Range columns : cut({0, sweep.columns.count}, tiling.tile.columns.count)) {
        for (const Range blocks : cut({0, sweep.blocks}, tiling.tile.blocks.count)) {
          emit_tile(index, {blocks, images, rows, columns}, inputs, operands);
        }
      }
    }
  }
}

void Emitter::emit_tile(std::size_t index, const Box& tile, Staging& inputs, Staging& operands) {
  const Sweep& sweep = graph_.sweeps[index];
  const Mode mode = stretch_->tilings[index - stretch_->first].mode;
  // Weights come first: they can be loaded ahead, and features may have to wait for the sweep before.
  std::vector<Access> accesses;
  const std::int64_t bias_entry = sweep.has_biases() ? fetch_biases(index, mode, tile.blocks, accesses) : 0;
  const std::int64_t filter_line = mode != Mode::maximum ? fetch_filters(index, mode, tile.blocks, accesses) : 0;
  if (sweep.table) fetch_table(index, accesses);

  const Region input =
      fetch(sweep.input, input_box(sweep, graph_.storages[sweep.input.storage], tile), sweep.pass, inputs);
  accesses.push_back(buffer_access(input));
  Region operand;
  if (sweep.operand) {
    const Box box = operand_box(sweep, graph_.storages[sweep.operand->storage], tile);
    operand = fetch(*sweep.operand, box, sweep.pass, operands);
    accesses.push_back(buffer_access(operand));
  }
  const Region output = home_of(sweep.output);
  Compute compute = tile_compute(architecture_, sweep, mode, tile, input, operand, output);
  compute.filter_line = filter_line;
  compute.bias_entry = bias_entry;
  if (!stretch_->on_chip.contains(sweep.output.storage)) {
    write_to_memory(architecture_, addresses_.storages[sweep.output.storage], compute);
  }
  accesses.push_back(compute.to_memory ? memory_access(sweep.output) : buffer_access(output));
  stream_.add_compute(compute, sweep.pass, std::move(accesses));
}

Region Emitter::home_of(const View& view) const {
  const Storage& storage = graph_.storages[view.storage];
  const bool is_owned = stretch_->owns(storage, lives_[view.storage]);
  const auto on_chip = stretch_->on_chip.find(view.storage);
  return {on_chip != stretch_->on_chip.end() ? on_chip->second : 0,
          whole_box(storage, view, is_owned ? group_ : Range{0, storage.images})};
}

Region Emitter::fetch(const View& view, const Box& box, std::size_t pass, Staging& staging) {
  if (stretch_->on_chip.contains(view.storage)) return home_of(view);
  if (staging.latest && staging.latest->box == box) return *staging.latest;
  const Region slot{staging.address + staging.loads++ % staging.slots * staging.slot_words, box};
  Load load = feature_load(architecture_, addresses_.storages[view.storage], home_of(view), slot);
  load.from_data = graph_.storages[view.storage].kind != Storage::Kind::constant;
  stream_.add_load(load, pass, {buffer_access(slot), memory_access(view)});
  staging.latest = slot;
  return slot;
}

Load Emitter::constant_load(Target target, std::int64_t address, std::int64_t first, std::int64_t words,
                            std::int64_t destination) const {
  const std::int64_t source = address + first * packing_of(architecture_, target).bytes();
  return {.target = target, .words = words, .source = source / architecture_.unit_bytes(), .destination = destination};
}

std::int64_t Emitter::fetch_filters(std::size_t index, Mode mode, Range blocks, std::vector<Access>& accesses) {
  const Sweep& sweep = graph_.sweeps[index];
  const std::int64_t slots = sweep.filter_slots(architecture_, mode);
  const Ring::Place place = filters_.find({sweep.weights_of.value_or(index), mode, blocks.first, blocks.count},
                                          ceil_div(blocks.count * slots, architecture_.tile_slots));
  if (place.is_new) {
    const std::int64_t block_words = slots * slot_words(architecture_, mode);
    const Target target = mode == Mode::depthwise ? Target::depthwise_filters : Target::filters;
    stream_.add_load(constant_load(target, addresses_.sweeps[index].filters, blocks.first * block_words,
                                   blocks.count * block_words, filters_.index(place)),
                     sweep.pass, {{Space::filter_ring, filters_.overwritten(place)}});
  }
  accesses.push_back({Space::filter_ring, place.entries});
  return filters_.index(place);
}

std::int64_t Emitter::fetch_biases(std::size_t index, Mode mode, Range blocks, std::vector<Access>& accesses) {
  const Sweep& sweep = graph_.sweeps[index];
  const std::int64_t chunk = stretch_->tilings[index - stretch_->first].tile.blocks.count;
  const std::int64_t together = bias_group(architecture_) / chunk * chunk;
  const std::int64_t first = blocks.first / together * together;
  const std::int64_t count = std::min(together, sweep.blocks - first);
  const Ring::Place place = biases_.find({sweep.weights_of.value_or(index), mode, first, count}, count);
  if (place.is_new) {
    const int words = architecture_.bias_words();
    stream_.add_load(constant_load(Target::biases, addresses_.sweeps[index].biases, first * words,
                                   place.entries.count * words, biases_.index(place)),
                     sweep.pass, {{Space::bias_ring, biases_.overwritten(place)}});
  }
  accesses.push_back({Space::bias_ring, place.entries});
  return (biases_.index(place) + blocks.first - first) % architecture_.bias_entries;
}

void Emitter::fetch_table(std::size_t index, std::vector<Access>& accesses) {
  const Sweep& sweep = graph_.sweeps[index];
  accesses.push_back({Space::table, {}});
  if (table_ == sweep.table.get()) return;
  table_ = sweep.table.get();
  ++tables_loaded_;
  stream_.add_load(
      constant_load(Target::table, addresses_.sweeps[index].table, 0, std::ssize(*table_) / architecture_.c_vec, 0),
      sweep.pass, {accesses.back()});
}

}  // namespace tercet::fpga
