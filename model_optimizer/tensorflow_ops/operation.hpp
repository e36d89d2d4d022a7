#pragma once

#include <map>
#include <span>

#include "model_optimizer/common/along_axes.hpp"
#include "model_optimizer/common/name_tables.hpp"
#include "tercet/plugin/fail.hpp"
#include "tercet/plugin/layer_builder.hpp"

namespace tercet::tensorflow {

using Settings = std::map<std::string, AttributeValue, std::less<>>;

/// One use of a TensorFlow op, with TensorFlow's order of inputs and names of attributes. Every getter throws the cause
/// alone if what it reads is missing or of another kind.
struct Operation {
  LayerBuilder build;
  /// Null where one is left out.
  Values inputs;
  Settings settings{};

  Value input(std::size_t index) const;
  bool has_input(std::size_t index) const { return index < inputs.size() && inputs[index]; }
  /// An input of integers, as i64 of rank 1.
  Value list(std::size_t index) const;
  /// The elements of an input that must be constant. `what` names it, as in "the axes".
  Ints constant_integers(std::size_t index, std::string_view what) const;
  std::int64_t constant_integer(std::size_t index, std::string_view what) const;

  bool has(std::string_view name) const { return settings.contains(name); }
  bool flag(std::string_view name, bool fallback = false) const { return integer(name, fallback ? 1 : 0) != 0; }
  std::int64_t integer(std::string_view name, std::optional<std::int64_t> fallback = {}) const;
  double real(std::string_view name, std::optional<double> fallback = {}) const;
  std::string text(std::string_view name, std::optional<std::string> fallback = {}) const;
  /// Empty if absent.
  Ints integers(std::string_view name) const;
  ElementType type(std::string_view name, std::optional<ElementType> fallback = {}) const;
};

/// Gives the op's outputs in order. It may leave out the last ones, which are then not supported.
using Translate = Values (*)(const Operation& operation);

struct OpEntry {
  /// The names of the op and of its later versions, with spaces between them.
  std::string_view names;
  Translate translate;
};

/// Null if there is no such op.
Translate find_translation(std::string_view op);

/// The tables behind `find_translation`.
std::span<const OpEntry> elementwise_ops();
std::span<const OpEntry> axis_ops();
std::span<const OpEntry> shape_ops();
std::span<const OpEntry> indexing_ops();
std::span<const OpEntry> network_ops();
std::span<const OpEntry> block_ops();
std::span<const OpEntry> image_ops();

/// The first output of another op.
Value call(const LayerBuilder& build, std::string_view op, Values inputs, Settings settings = {});

/// Column `index` of a matrix of integers, as i64. Elements that are constant stay known beside those that are not.
Value column(const LayerBuilder& build, Value matrix, std::int64_t index);

}  // namespace tercet::tensorflow
