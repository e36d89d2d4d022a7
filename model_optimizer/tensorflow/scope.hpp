#pragma once

#include "model_optimizer/tensorflow/bodies.hpp"
#include "model_optimizer/tensorflow/regions.hpp"
#include "model_optimizer/tensorflow/variables.hpp"

namespace tercet::tensorflow {

/// What all scopes of one translation share.
struct Translation {
  const SourceModel& model;
  Variables variables;
  std::unordered_map<const SourceGraph*, Regions> regions{};
  std::size_t layer_count = 0;
};

/// Throws if the node writes to a variable: later requests would then have to give other results.
void check_changes_nothing(const SourceNode& node);

/// Translates the nodes of the model's graph, of one call of a function, or of one branch or loop among them. A node
/// is translated when an output of it is first asked for, so what no result needs is never looked at.
class Scope {
 public:
  /// `prefix` starts the names of the layers.
  Scope(Translation& translation, const SourceGraph& source, Graph& graph, UnsupportedLayers& refusals,
        std::string prefix = {}, int depth = 0);

  /// The port is not computed, but given.
  void bind(Port port, const Item& item) { given_[port] = item; }
  Items evaluate(const std::vector<Port>& ports);

 private:
  /// What is known of a port here, or in a scope around this one.
  std::optional<Item> find(Port port);
  /// The ports that must be known before the node is translated, as far as can be told from those that are.
  std::vector<Port> needs(std::size_t index);
  void translate(std::size_t index);
  Items results_of(std::size_t index, const LayerSite& site, const Items& inputs);
  /// Whether the node's op is one that `results_of` knows.
  bool is_supported(std::size_t index) const;

  // In calls.cpp.
  Items call(const SourceGraph& function, Graph& graph, const std::string& prefix, const Items& arguments,
             UnsupportedLayers& refusals);
  /// Throws if the function has a layer that is refused.
  Items call_in_body(const std::string& function, Graph& graph, const std::string& prefix, const Items& arguments);
  Items translate_call(const SourceNode& node, const LayerSite& site, const Items& inputs);
  Items translate_choice(const SourceNode& node, const LayerSite& site, const Items& inputs);
  Items translate_while(std::size_t index, const LayerSite& site, const Items& inputs);
  /// Evaluates ports of this scope's graph in a scope of their own, with items given for some Merge nodes.
  Items evaluate_inside(const std::vector<Port>& ports, Graph& graph, BodyDraft* body,
                        const std::map<Port, Item>& given);
  Items translate_cond(std::size_t index, const LayerSite& site);
  Items translate_frame(std::size_t index, const LayerSite& site);
  /// The side that a cond's constant predicate chooses.
  std::optional<std::size_t> constant_side(const CondRegion& cond);

  Translation& translation_;
  const SourceGraph& source_;
  const Regions& regions_;
  Graph& graph_;
  UnsupportedLayers& refusals_;
  std::string prefix_;
  int depth_;
  /// The scope that a branch or a loop of TensorFlow 1 lies in, and the body through which it reads that.
  Scope* outer_ = nullptr;
  BodyDraft* body_ = nullptr;
  std::map<Port, Item> given_;
  /// By node. Empty for one that was refused.
  std::unordered_map<std::size_t, Items> results_;
};

}  // namespace tercet::tensorflow
