#pragma once

#include <map>
#include <optional>
#include <span>

#include "plugins/gpu/driver/card.hpp"
#include "plugins/gpu/settings.hpp"

// The tiles of a product, and the choice among them.
namespace tercet::gpu {

using Index = std::int64_t;

enum class Core : std::uint8_t { vector, portable, tensor };

/// One specialisation of a core.
struct Tile {
  Core core;
  Index rows;
  Index columns;
  /// What one work-item sums, or one warp of the tensor core.
  Index unit_rows;
  Index unit_columns;
  /// Teams of one work-group that share out the depth.
  Index slices;
  Index stages;
  /// For the model: the share of the core's peak that it reaches on a full device, and how many groups fit a unit.
  double efficiency;
  Index resident;
  /// Whether a layer of unknown sizes is given a program with it.
  bool for_any_size = false;

  std::string name() const;
  Index threads() const;
  /// The depth that a work-group takes in one round.
  Index round_depth() const;
  Index local_bytes() const;
  Source source() const;
};

/// A batch of products of [rows, depth] and [depth, columns].
struct Problem {
  Index batches = 1;
  Index rows = 1;
  Index columns = 1;
  Index depth = 1;
  /// For a convolution that Winograd can run: its number of tiles.
  Index winograd_tiles = 0;

  /// The product between Winograd's transforms.
  Problem transformed() const { return {36, winograd_tiles, columns, depth / 9}; }
};

struct Choice {
  const Tile* tile = nullptr;
  /// Work-groups that share out the depth. More than one costs a launch to add them up.
  Index parts = 1;
  bool winograd = false;
  double cycles = 0;

  /// Such as "gemm_64x32x2", "gemm_32x32x4/3" or "winograd+gemm_128x64".
  std::string name() const;
};

/// The model of a device, by which products get their tiles.
class TileModel {
 public:
  TileModel(const CardFacts& facts, bool halves, TensorCores tensor_cores);

  /// Those that the device has room for.
  std::span<const Tile* const> tiles() const { return tiles_; }
  /// The choices worth trying among `tiles`, the fastest first.
  std::vector<Choice> ranked(const Problem& problem, std::span<const Tile* const> tiles) const;
  /// None if the name is of no choice that the device has.
  std::optional<Choice> named(std::string_view name) const;
  double launch_seconds() const;

 private:
  double cycles(const Problem& problem, const Tile& tile, Index parts) const;
  double memory_cycles(double bytes) const;

  CardFacts facts_;
  double element_bytes_;
  std::vector<const Tile*> tiles_;
};

/// What a layer of known sizes was given.
struct Decision {
  /// Equal for layers that the same choice suits.
  std::string problem;
  Choice choice;
};

/// Chooses for layers of known sizes: as the environment says, else as a tuning run found, else by the model.
class Chooser {
 public:
  Chooser(const TileModel& model, const Settings& settings, Store& store, std::string arithmetic);

  /// `layer` tells what else than the problem's sizes sets it apart.
  Decision choose(const Problem& problem, std::string_view layer);
  /// The choice that the environment gives every product.
  const std::optional<Choice>& forced() const { return forced_; }
  void remember(const Decision& decision);

  /// In a tuning run, each layer gets its choice of this rank, or its last.
  std::optional<std::size_t> trial;
  std::size_t most_choices = 0;

 private:
  const TileModel& model_;
  Store& store_;
  std::string arithmetic_;
  std::optional<Choice> forced_;
  std::map<std::string, Choice> tuned_;
};

}  // namespace tercet::gpu
