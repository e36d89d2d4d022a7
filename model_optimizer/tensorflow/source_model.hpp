#pragma once

#include <unordered_map>

#include "model_optimizer/tensorflow_ops/operation.hpp"
#include "tercet/plugin/importer.hpp"

// A frozen graph or a SavedModel as plain structures, with every reference resolved.
namespace tercet::tensorflow {

/// One output of a node.
struct Port {
  std::size_t node = 0;
  std::size_t index = 0;

  auto operator<=>(const Port&) const = default;
};

struct SourceNode {
  std::string name;
  std::string op;
  std::vector<Port> inputs{};
  /// The nodes that must run first, but give it nothing.
  std::vector<std::size_t> controls{};
  /// A function is given by its name, a type that Tercet lacks as text, and a shape as sizes with -1 for an unknown
  /// one. A shape of unknown rank is absent.
  Settings settings{};
  /// The elements of a constant that holds text, or the names in a list of functions.
  std::vector<std::string> texts{};
  /// Adds a constant's tensor to a graph.
  std::function<Value(const LayerBuilder& build)> load{};

  /// Throws if there is none.
  Port input(std::size_t index) const;
};

/// The model's own graph, or a function.
struct SourceGraph {
  /// A function's arguments are its first nodes.
  std::vector<SourceNode> nodes;
  std::unordered_map<std::string, std::size_t> by_name;
  std::size_t argument_count = 0;
  std::vector<Port> results;
  Settings settings;

  const SourceNode& operator[](Port port) const { return nodes[port.node]; }
  /// By a name such as "conv" or "split:1".
  std::optional<Port> find(std::string_view tensor) const;
  /// What a chain of Identity nodes starts from.
  Port origin(Port port) const;
};

struct Signature {
  /// Pairs of the signature's name for a tensor and the graph's.
  using Ports = std::vector<std::pair<std::string, std::string>>;
  std::string key;
  Ports inputs;
  Ports outputs;
};

struct SourceModel {
  SourceGraph graph;
  /// Before version 22, a placeholder's unknown shape was written like a scalar's.
  int version = 0;
  /// Throws if the model has no such function. The result lives as long as the model.
  std::function<const SourceGraph&(const std::string& name)> function;
  bool is_saved_model = false;
  std::vector<Signature> signatures;
  /// The node that restores a SavedModel's variables.
  std::string restore_node;
};

SourceModel parse_model(const ModelSource& source);

/// Where a checkpoint keeps a variable.
struct CheckpointEntry {
  ElementType type = f32;
  Shape shape;
  std::int64_t shard = 0;
  std::int64_t offset = 0;
  std::uint32_t masked_checksum = 0;
};

/// Both read a value of a checkpoint's index, and throw on what is not supported.
std::int64_t parse_shard_count(std::string_view header);
CheckpointEntry parse_checkpoint_entry(std::string_view entry);

}  // namespace tercet::tensorflow
