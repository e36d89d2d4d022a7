#pragma once

#include "model_optimizer/common/channels_last.hpp"
#include "model_optimizer/common/elementwise.hpp"
#include "model_optimizer/common/network.hpp"
#include "model_optimizer/common/random_weights.hpp"
#include "model_optimizer/keras/source_model.hpp"
#include "model_optimizer/tensorflow_ops/operation.hpp"

namespace tercet::keras {

/// A result of one call of a layer, as descriptions refer to it.
struct Reference {
  std::string layer;
  std::int64_t call = 0;
  std::int64_t result = 0;

  auto operator<=>(const Reference&) const = default;
};
/// None unless the value is one.
std::optional<Reference> as_reference(const Config& value);

/// What a layer was called with. Tensors stand in it as references, at any depth.
struct Arguments {
  std::vector<Config> positional{};
  Config named{};
};

/// One call of a layer, as its translation sees it. Every function throws the cause alone.
struct Call {
  const LayerSite& build;
  const SourceLayer& layer;
  int version;
  /// Null unless the model comes without weights.
  RandomWeights* random;
  const Arguments& arguments;
  /// The tensors among the positional arguments, and the mask that each has, or null.
  Values inputs;
  Values masks;
  /// Every tensor in the arguments, and its mask.
  std::map<Reference, Value> tensors;
  std::map<Reference, Value> tensor_masks;

  Config operator[](std::string_view key) const { return layer.setting(key); }
  Value input(std::size_t index = 0) const;
  /// The input in the type that the layer computes in: f32, or f64 if it says so.
  Value real_input(std::size_t index = 0) const;
  /// The tensors in the argument of that name.
  Values named(std::string_view name) const;
  /// The argument of that name if it is a tensor, or else the mask that an input has. Null if there is none.
  Value mask(std::string_view name = "mask", std::size_t index = 0) const;

  /// Throws unless the file has it in this shape. It takes the type of `x`, which the layer applies it to.
  Value weight(std::string_view name, const Shape& shape, Value x) const;
  Channels channels() const;
  /// Whether it was called with `training=True` for good. Keras 3's `predict` overrides that.
  bool is_training() const { return version == 2 && arguments.named["training"].flag(); }
  /// Applies the activation that a setting names.
  Value activated(const LayerBuilder& steps, Value x, std::string_view key = "activation") const;
};

/// How a layer's results come by a mask, which marks the steps of a sequence that count.
enum class Masking : std::uint8_t {
  drops,
  keeps,
  /// Only a whole sequence keeps it.
  recurrent,
  merges,
  concatenates,
  /// Where the input is not zero, if the layer's `mask_zero` says so.
  embeds,
  /// Where any feature is not the layer's `mask_value`.
  compares
};

struct LayerEntry {
  /// Its classes, with spaces between them.
  std::string_view names;
  Values (*translate)(const Call& call);
  Masking masking = Masking::drops;
  /// Its weights in Keras's order, as in "cell/kernel bias?use_bias !mean~mean". A part before a / is an inner layer.
  /// A ! marks what is never trained. With ?key the weight is missing if that setting is false, and with ~key if set.
  std::string_view weights = {};
};

/// Both give null for what is not supported.
const LayerEntry* find_layer(std::string_view kind);
const LayerEntry* find_operation(std::string_view name);

/// The tables behind `find_layer`.
std::span<const LayerEntry> basic_layers();
std::span<const LayerEntry> normalization_layers();
std::span<const LayerEntry> picture_layers();
std::span<const LayerEntry> sequence_layers();
extern const LayerEntry bidirectional_entry;

/// The mask of a layer that makes or combines them.
Value compute_mask(const Call& call);
/// The layers that wrap a node of TensorFlow, up to version 2.3.
Values translate_node_layer(const Call& call);

/// `name` is one of Keras's activations. Throws on any other.
Value activate(const LayerBuilder& build, std::string_view name, Value x, int version);
/// None for a type that Tercet lacks.
std::optional<ElementType> element_type(const Config& dtype);

}  // namespace tercet::keras
