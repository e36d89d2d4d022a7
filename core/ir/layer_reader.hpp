#pragma once

#include <optional>

#include "core/ir/topology.hpp"
#include "tercet/plugin/layer_builder.hpp"

namespace tercet::ir {

struct Reading;

using Values = std::vector<Value>;

/// Thrown for a valid layer that we cannot express. The message is the reason.
class Unsupported : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// What a translation sees of one layer. It notes which attributes were asked for, so that none is ignored unseen.
class LayerReader {
 public:
  LayerReader(const Layer& layer, Graph& target, Values values, Reading& shared)
      : source(layer), graph(target), reading(shared), build(target, {layer.name}), inputs(std::move(values)) {}

  const Layer& source;
  Graph& graph;
  Reading& reading;
  const LayerBuilder build;
  Values inputs;

  /// Throws if there is none.
  Value input(std::size_t index) const;
  /// The elements of an input that must be a constant, converted. `what` names it in the message.
  Ints constant_integers(std::size_t index, std::string_view what) const;
  double constant_real(std::size_t index, std::string_view what) const;
  std::int64_t constant_axis(std::size_t index) const;
  /// Whether the input is a constant, and so stays as it is when the model is reshaped.
  bool is_constant(std::size_t index) const;

  /// The attribute as written, if present.
  std::optional<std::string_view> text(std::string_view name);
  /// Of the same kind as `fallback`.
  template <class T>
  T get(std::string_view name, T fallback) {
    return std::get<T>(value(name, fallback).value_or(fallback));
  }
  template <class T>
  T required(std::string_view name) {
    return std::get<T>(required_value(name, T{}));
  }
  /// For attributes that do not change the meaning.
  void ignore(std::initializer_list<std::string_view> names) { asked_.insert(asked_.end(), names); }

  /// Those of the op's attributes that the layer has.
  Attributes attributes(const Op& op);
  /// Adds `op` with `inputs` and the layer's attributes, of which `replaced` replaces some.
  Values add(const Op& op, const Attributes& replaced = {});

  /// Throws `Unsupported` if there is an attribute that nothing asked for.
  void check_all_read() const;

 private:
  std::optional<AttributeValue> value(std::string_view name, const AttributeValue& like);
  AttributeValue required_value(std::string_view name, const AttributeValue& like);
  Tensor constant(std::size_t index, std::string_view what) const;

  std::vector<std::string_view> asked_;
};

}  // namespace tercet::ir
