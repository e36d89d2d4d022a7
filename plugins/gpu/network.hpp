#pragma once

#include <set>

#include "plugins/gpu/chain.hpp"
#include "plugins/gpu/constants.hpp"
#include "plugins/gpu/tiles.hpp"

namespace tercet::gpu {

class Planner;

/// Adds the launches of the planner's current layer, for the sizes that the planner holds. It builds no program.
using PlanFunction = std::function<void(Planner&)>;

/// One node of the graph, with the links fused into it. It refers to nothing in the graph.
struct Layer {
  const Op* op = nullptr;
  Layers names;
  Attributes attributes{};
  std::vector<ValueId> inputs{};
  std::vector<ValueId> outputs{};
  /// Null where the node is itself the first link.
  PlanFunction plan{};
  Chain chain{};
  /// What the last link gives; the first output if there is none.
  ValueId result = 0;
  /// Runs the chain on its own: where there is no `plan`, or a link may turn out to broadcast the output.
  Program* chain_program = nullptr;
  std::optional<Decision> decision{};
};

/// All that an executable keeps of its graph.
struct Network {
  struct ValueFacts {
    /// Null for weights that every reader has packed.
    Constant constant{};
    /// Whether it is an f32 that is stored as halves.
    bool in_halves = false;
    std::optional<std::size_t> output_place{};
    /// The first Concat that reads it, into whose memory it can be written: its layer, and the input's place.
    std::optional<std::pair<std::size_t, std::size_t>> concat_use{};
  };

  /// In the order in which they run.
  std::vector<Layer> layers;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  /// By id.
  std::vector<ValueFacts> values;
  Program* copy = nullptr;
  /// Every program that a plan may use.
  std::set<Program*> programs;
};

/// What the layers of a graph are compiled with.
struct Compilation {
  Card& card;
  const Settings& settings;
  /// What products read: f32, or f16.
  ElementType stored;
  const TileModel& model;
  Chooser& chooser;
  Constants& constants;
};

/// A layer in the making.
struct Draft {
  const Node& node;
  const Compilation& compilation;
  Layer& layer;
  std::set<Program*>& programs;
  /// An input that the layer does not read when it runs, since it has packed it.
  std::optional<std::size_t> packed_input{};

  /// A program that is built with the network.
  Program* program(const Source& source) const { return *programs.insert(&compilation.card.program(source)).first; }
  /// One that ends in the layer's chain.
  Program* chained(Source source) const { return program(layer.chain.appended_to(std::move(source))); }
  /// The source, built for the type that products read.
  Source for_stored_type(Source source) const { return compilation.stored == f16 ? source.define("HALVES") : source; }
};

/// Why no layer can run the node; empty if one can.
std::string refusal_of(const Node& node, const Readers& readers);
/// Leaves the programs to be built.
Network compile_network(const Graph& graph, const Compilation& compilation);

}  // namespace tercet::gpu
