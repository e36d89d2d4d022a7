#pragma once

#include "tercet/element_type.hpp"

namespace tercet::onnx {

/// The element type of that number in ONNX, if Tercet has it.
std::optional<ElementType> find_element_type(std::int64_t number);
/// Throws, naming ONNX's type, if Tercet does not have it.
ElementType element_type(std::int64_t number);

}  // namespace tercet::onnx
