#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tercet/plugin/attributes.hpp"

// How the IR spells values, in any locale. `to_string` gives the text of attributes.
namespace tercet::ir {

/// `what` names the value in the message if the text is no integer.
std::int64_t parse_integer(std::string_view text, std::string_view what);
/// A value of the same kind as `like`. Text comes back in lower case.
AttributeValue parse_attribute(std::string_view text, const AttributeValue& like, std::string_view name);

/// The spelling on ports, such as "FP32".
std::string precision_name(ElementType type);
/// Takes both "f32" and "FP32".
std::optional<ElementType> parse_type(std::string_view text);

/// Tensor names are joined by commas, and a comma within one follows a backslash.
std::vector<std::string> split_names(std::string_view list);
/// Throws on names that this cannot spell: one with a NUL, or several that end in a backslash.
std::string join_names(std::vector<std::string> names);

/// How the name of a Result continues after that of its tensor.
inline constexpr std::string_view result_suffix = "/sink_port_";

}  // namespace tercet::ir
