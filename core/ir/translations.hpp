#pragma once

#include <functional>
#include <span>

#include "core/ir/layer_reader.hpp"

namespace tercet::ir {

/// A later opset may give any op a new meaning.
inline constexpr std::int64_t newest_opset = 17;

/// Adds the nodes for one layer, and gives its outputs.
using Translate = Values (*)(LayerReader& layer);

/// How to read a type from opset `since` on, until a later translation or the opset of our own op of that name.
struct Translation {
  std::string_view type;
  std::int64_t since;
  /// Null reads the layer as our op of that name.
  Translate translate = nullptr;
};

/// For versions and forms of our ops that differ from ours.
std::span<const Translation> variant_translations();
/// For ops that we lack.
std::span<const Translation> composite_translations();
std::span<const Translation> control_flow_translations();
std::span<const Translation> recurrent_translations();

/// Empty if a layer of this type and version cannot be read. Letter case does not matter.
std::function<Values(LayerReader&)> find_translation(std::string_view type, std::string_view version);

Values strided_slice(LayerReader& layer);

}  // namespace tercet::ir
