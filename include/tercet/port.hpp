#pragma once

#include <string>
#include <vector>

#include "tercet/element_type.hpp"
#include "tercet/shape.hpp"

namespace tercet {

/// An input or an output of a model.
struct Port {
  /// Never empty. Any of them finds the port.
  std::vector<std::string> names;
  ElementType type = f32;
  PartialShape shape;

  const std::string& name() const { return names.front(); }
};

}  // namespace tercet
