#include "plugins/gpu/tiles.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "plugins/gpu/kernels/arguments.hpp"
#include "tercet/plugin/axes.hpp"
#include "tercet/plugin/fail.hpp"
#include "tercet/plugin/store.hpp"

namespace tercet::gpu {
namespace {

// This table and the numbers after it are all that the default choice follows from. The efficiencies of the two
// largest tiles are those of like kernels on an H100. The others are reasoned from their loads for each multiply.
// `resident` follows from the registers that ptxas counts, and from local memory.
// A team must have no more than four work-items for each row, and for each column.
constexpr std::array<Tile, 18> all_tiles{{
    // core, rows, columns, unit rows, unit columns, slices, stages, efficiency, resident, for any size
    {Core::vector, 1, 4, 1, 4, 128, 4, 0.1, 12, true},
    {Core::portable, 128, 128, 8, 8, 1, 2, 0.72, 1},
    {Core::portable, 128, 64, 8, 8, 1, 2, 0.66, 2, true},
    {Core::portable, 128, 32, 8, 4, 1, 2, 0.5, 3},
    {Core::portable, 64, 64, 8, 4, 1, 2, 0.55, 4},
    {Core::portable, 64, 64, 8, 4, 2, 2, 0.55, 2},
    {Core::portable, 64, 32, 4, 4, 2, 2, 0.42, 3},
    {Core::portable, 64, 16, 4, 4, 1, 2, 0.33, 8},
    {Core::portable, 32, 32, 4, 4, 4, 2, 0.38, 2, true},
    {Core::portable, 16, 16, 4, 4, 8, 2, 0.28, 4},
    {Core::tensor, 128, 128, 64, 64, 1, 4, 0.65, 2, true},
    {Core::tensor, 128, 64, 64, 32, 1, 4, 0.52, 3},
    {Core::tensor, 128, 32, 32, 32, 1, 3, 0.35, 5},
    {Core::tensor, 64, 64, 32, 32, 1, 4, 0.4, 5, true},
    {Core::tensor, 64, 32, 32, 32, 2, 4, 0.3, 4},
    {Core::tensor, 64, 16, 32, 16, 1, 3, 0.18, 12},
    {Core::tensor, 32, 32, 32, 32, 4, 4, 0.25, 3, true},
    {Core::tensor, 16, 16, 16, 16, 8, 4, 0.12, 3},
}};

// In cycles of an H100.
constexpr double launch_cycles = 6000;
constexpr double fetch_latency = 700;
constexpr double group_start_cycles = 1500;
/// Bytes that a unit moves in a cycle, for each 128 lanes: to the shared cache, and to memory.
constexpr double cache_bytes = 40;
constexpr double memory_bytes = 12;
/// The tensor cores' peak over that of f32.
constexpr double tensor_gain = 10.5;
/// NVIDIA's driver reports 48 KB, and gives at least this.
constexpr Index ptx_local_bytes = 96 << 10;

constexpr Index max_parts = 64;
/// A choice that the model finds so many times slower than the best is not worth a trial.
constexpr double hopeless = 4;
constexpr std::string_view winograd_prefix = "winograd+";

Index passes_of(const Tile& tile) {
  return tile.core == Core::portable ? tile.unit_rows / 4 : ceil_div(tile.unit_rows, 32);
}
Index band_padding(const Tile& tile) { return tile.core == Core::tensor ? 8 : 0; }

}  // namespace

std::string Tile::name() const {
  if (core == Core::vector) return "vector_product";
  return (core == Core::tensor ? "tensor_" : "gemm_") + std::to_string(rows) + 'x' + std::to_string(columns) +
         (slices > 1 ? 'x' + std::to_string(slices) : "");
}

Index Tile::threads() const {
  return rows / unit_rows * (columns / unit_columns) * slices * (core == Core::tensor ? 32 : 1);
}
Index Tile::round_depth() const { return slices * (core == Core::vector ? 4 : core == Core::portable ? 16 : 32); }

Index Tile::local_bytes() const {
  if (core == Core::vector) return 16 * slices;
  return slices *
         std::max(stages * 64 * (rows + columns), 4 * rows / passes_of(*this) * (columns + band_padding(*this)));
}

Source Tile::source() const {
  Source source{{"product.cl"}, sizeof(ProductSizes), threads()};
  source.define("TILE_ROWS", rows).define("TILE_COLUMNS", columns);
  if (core == Core::vector) {
    source.files.emplace_back("vector_product.cl");
    return source;
  }
  if (core == Core::tensor) source.files.emplace_back("warp.cl");
  source.files.emplace_back(core == Core::tensor ? "tensor_gemm.cl" : "gemm.cl");
  const Index band_quads = rows / passes_of(*this) * columns / 4;
  source.quads = std::clamp<Index>(band_quads / threads(), 1, core == Core::tensor ? 8 : 4);
  source.define("UNIT_ROWS", unit_rows).define("UNIT_COLUMNS", unit_columns).define("SLICES", slices);
  source.define("STAGES", stages).define("PASSES", passes_of(*this)).define("BAND_PADDING", band_padding(*this));
  return source.define("LOCAL_BYTES", local_bytes());
}

std::string Choice::name() const {
  return std::string(winograd ? winograd_prefix : "") + tile->name() + (parts > 1 ? '/' + std::to_string(parts) : "");
}

TileModel::TileModel(const CardFacts& facts, bool halves, TensorCores tensor_cores)
    : facts_(facts), element_bytes_(halves ? 2 : 4) {
  const Core tiled = halves && tensor_cores != TensorCores::off ? Core::tensor : Core::portable;
  const Index room = tiled == Core::tensor && tensor_cores == TensorCores::ptx ? ptx_local_bytes : facts.local_bytes;
  for (const Tile& tile : all_tiles) {
    const bool fits = tile.threads() <= facts.max_threads && tile.local_bytes() <= room;
    if (fits && (tile.core == Core::vector || tile.core == tiled)) tiles_.push_back(&tile);
  }
  if (tiles_.empty())
    fail("{} allows {} work-items in a group, and the kernels need 256", facts.name, facts.max_threads);
}

double TileModel::launch_seconds() const { return launch_cycles / 1.7e9; }

double TileModel::memory_cycles(double bytes) const {
  return bytes / (memory_bytes * static_cast<double>(facts_.units * facts_.lanes) / 128);
}

/// The busiest unit runs its groups in waves. A round takes as long as its multiplies, its fetches or their latency.
double TileModel::cycles(const Problem& problem, const Tile& tile, Index parts) const {
  const Index groups =
      problem.batches * ceil_div(problem.rows, tile.rows) * ceil_div(problem.columns, tile.columns) * parts;
  const auto unit_groups = static_cast<double>(ceil_div(groups, facts_.units));
  const auto rounds = static_cast<double>(ceil_div(problem.depth, tile.round_depth() * parts));
  const auto lanes = static_cast<double>(facts_.lanes);
  const auto depth = static_cast<double>(tile.round_depth());
  const auto area = static_cast<double>(tile.rows * tile.columns);
  const double bandwidth = cache_bytes * lanes / 128;

  const double multiplies = area * depth / (lanes * tile.efficiency * (tile.core == Core::tensor ? tensor_gain : 1));
  const double fetches = static_cast<double>(tile.rows + tile.columns) * depth * element_bytes_ / bandwidth;
  const double stores = area * (4 / bandwidth + 8 * static_cast<double>(tile.slices) / lanes);
  const double busy = unit_groups * (rounds * std::max(multiplies, fetches) + stores);
  const double waves = std::max(1.0, unit_groups / static_cast<double>(tile.resident));
  const double waiting = waves * (rounds * fetch_latency / static_cast<double>(tile.stages - 1) + group_start_cycles);

  const auto results = static_cast<double>(problem.batches * problem.rows * problem.columns);
  const double weights =
      memory_cycles(static_cast<double>(problem.batches * problem.columns * problem.depth) * element_bytes_);
  const double adding = parts > 1 ? launch_cycles + memory_cycles(4 * results * static_cast<double>(parts)) : 0;
  // Waiting and working overlap, though never in full.
  return std::max({busy, waiting, weights}) + 0.3 * std::min(busy, waiting) + adding;
}

std::vector<Choice> TileModel::ranked(const Problem& problem, std::span<const Tile* const> tiles) const {
  std::vector<Choice> choices;
  for (const Tile* tile : tiles) {
    choices.push_back({tile, 1, false, cycles(problem, *tile, 1)});
    std::optional<Choice> split;
    for (Index parts = 2; parts <= std::min(max_parts, problem.depth / (2 * tile->round_depth()));
         parts += ceil_div(parts, 4)) {
      const Choice next{tile, parts, false, cycles(problem, *tile, parts)};
      if (!split || next.cycles < split->cycles) split = next;
    }
    if (split && split->cycles < 1.5 * choices.back().cycles) choices.push_back(*split);
    if (problem.winograd_tiles == 0 || tile->core == Core::vector) continue;
    // Each transform reads 36 numbers of a tile and writes 16, or the reverse, and the product moves the 36 again.
    const Problem inner = problem.transformed();
    const double moved = memory_cycles(static_cast<double>(inner.rows * (inner.depth + inner.columns)) * 4 * (36 + 36));
    choices.push_back({tile, 1, true, cycles(inner, *tile, 1) + 2 * launch_cycles + moved});
  }
  std::ranges::stable_sort(choices, {}, &Choice::cycles);
  std::erase_if(choices,
                [best = choices.front().cycles](const Choice& choice) { return choice.cycles > hopeless * best; });
  return choices;
}

std::optional<Choice> TileModel::named(std::string_view name) const {
  Choice choice{.winograd = name.starts_with(winograd_prefix)};
  if (const std::size_t slash = name.find('/'); slash != std::string_view::npos) {
    std::from_chars(name.data() + slash + 1, name.data() + name.size(), choice.parts);
  }
  for (const Tile* tile : tiles_) {
    choice.tile = tile;
    if (choice.name() == name && choice.parts >= 1 && choice.parts <= max_parts) return choice;
  }
  return std::nullopt;
}

Chooser::Chooser(const TileModel& model, const Settings& settings, Store& store, std::string arithmetic)
    : model_(model), store_(store), arithmetic_(std::move(arithmetic)), forced_(model.named(settings.tile)) {
  if (forced_ || settings.tile.empty()) return;
  std::string names;
  for (const Tile* tile : model.tiles()) names += ' ' + tile->name();
  fail("TERCET_GPU_TILE is '{}', but the tiles are:{}", settings.tile, names);
}

Decision Chooser::choose(const Problem& problem, std::string_view layer) {
  std::string key = "tile for " + arithmetic_ + ' ' + std::string(layer);
  for (const Index size : {problem.batches, problem.rows, problem.columns, problem.depth, problem.winograd_tiles}) {
    key += ' ' + std::to_string(size);
  }
  std::optional<Choice> choice = forced_;
  if (!choice && tuned_.contains(key)) choice = tuned_[key];
  if (const Tensor kept = choice || trial ? Tensor() : store_.find(Store::Scope::device, key)) {
    choice = model_.named({reinterpret_cast<const char*>(kept.bytes().data()), kept.size()});
  }
  if (!choice) {
    const std::vector<Choice> choices = model_.ranked(problem, model_.tiles());
    most_choices = std::max(most_choices, choices.size());
    choice = choices[std::min(trial.value_or(0), choices.size() - 1)];
  }
  choice->winograd = choice->winograd && problem.winograd_tiles > 0;
  return {std::move(key), *choice};
}

void Chooser::remember(const Decision& decision) {
  tuned_[decision.problem] = decision.choice;
  const std::string name = decision.choice.name();
  store_.keep(Store::Scope::device, decision.problem, std::as_bytes(std::span(name)));
}

}  // namespace tercet::gpu
