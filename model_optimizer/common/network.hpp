#pragma once

#include <functional>
#include <optional>
#include <unordered_map>

#include "tercet/plugin/fail.hpp"
#include "tercet/plugin/importer.hpp"
#include "tercet/plugin/layer_builder.hpp"

// The skeleton of an importer: it describes its layers by the names of their tensors, and this builds the graph.
namespace tercet {

/// The most layers that a model may have, with its functions and inner models written out.
inline constexpr std::size_t max_source_layers = 1'000'000;

/// Pays for one layer's name and its lists of tensors, which a function's layers have anew at each call.
void spend_on_layer(std::string_view name, std::size_t tensors);

/// How the list of a model's refusals starts, and that of a branch's or a loop's.
inline constexpr std::string_view model_is_refused = "unsupported or invalid layers";
inline constexpr std::string_view body_is_refused = "its body has unsupported or invalid layers";

/// A layer's builder, with what a branch or a loop needs too.
struct LayerSite : LayerBuilder {
  LayerSite(Graph& target, const std::string& layer) : LayerBuilder(target, {layer}), graph(&target), name(layer) {}
  Graph* graph;
  std::string name;
};

struct NetworkLayer {
  std::string name;
  std::string op;
  /// An empty name is an operand or a result that is left out.
  std::vector<std::string> reads{};
  std::vector<std::string> writes{};
  /// Gets a value for each of `reads`, and gives one for each of `writes`; it may leave out those that nothing reads.
  /// Throws the cause alone. Null for a layer that is not supported.
  std::function<std::vector<Value>(const LayerSite& build, const std::vector<Value>& inputs)> translate{};
  /// Why there is no `translate`, if there is more to say than that the op is unknown.
  std::string refusal{};
};

struct NetworkInput {
  std::string name;
  ElementType type = f32;
  /// None if the file does not even give the rank.
  std::optional<PartialShape> shape{};
};

struct Network {
  std::vector<NetworkInput> inputs;
  /// In any order. No two write the same tensor.
  std::vector<NetworkLayer> layers;
  std::vector<std::string> outputs;
  /// A second name that an input or an output also answers to, by its first.
  std::unordered_map<std::string, std::string> second_names{};
};

/// Translates the layers that the outputs need, as `ImportFunction` says. Inputs that they do not need are left out,
/// and an inner tensor that `options.inputs` names becomes an input. One message lists all layers that fail.
Graph translate_network(const Network& network, const ReadOptions& options);

/// The inputs that stand for the inner tensors `cuts`. Each has the type that `translate` gives the tensor as an
/// output, or f32 where the layers before it cannot be translated.
std::vector<NetworkInput> inputs_at_cuts(const std::vector<std::string>& cuts, ReadOptions options,
                                         const std::function<Graph(const ReadOptions&)>& translate);

/// The tensors that are written and never read, in the layers' order.
std::vector<std::string> unread_tensors(const std::vector<NetworkLayer>& layers);

/// The named tensors of a network, or of one call of a function in it.
class NamedTensors {
 public:
  /// `prefix` starts the names of the layers. Without one, the tensors' names go into the graph.
  NamedTensors(Graph& graph, UnsupportedLayers& refusals, std::string prefix = {})
      : graph_(&graph), refusals_(&refusals), prefix_(std::move(prefix)) {}

  /// A null value stands for a refused layer's result, whose readers are passed over in silence.
  void define(const std::string& name, Value value) { tensors_.emplace(name, value); }

  /// Translates the layers that lie between the defined tensors and `outputs`, and gives those; null where refused.
  std::vector<Value> translate(const std::vector<NetworkLayer>& layers, const std::vector<std::string>& outputs);

 private:
  std::vector<Value> results_of(const NetworkLayer& layer);
  Value read(const std::string& name) const;

  Graph* graph_;
  UnsupportedLayers* refusals_;
  std::string prefix_;
  std::unordered_map<std::string, Value> tensors_;
};

/// The message without the "layer 'name' (Op): " that the graph puts first, whose op need not be the user's.
std::string cause_of(const Error& error, const std::string& layer);

/// Sizes below `least` are how a file says that they are open.
PartialShape open_shape(const Ints& sizes, std::int64_t least);

/// The shape of an input. The user's sizes fill in what the file leaves open, since they can decide a rank.
PartialShape input_shape(const std::string& name, const std::optional<PartialShape>& declared,
                         const InputShapes& given);

[[noreturn]] void fail_as_no_output(const std::string& name, const std::vector<std::string>& declared_outputs);

}  // namespace tercet
