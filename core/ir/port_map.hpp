#pragma once

#include <pugixml.hpp>

#include "core/graph/bodies.hpp"

namespace tercet::ir {

/// The ids of the layers that were written for a body's inputs and outputs.
struct BodyIds {
  std::vector<std::size_t> parameters;
  std::vector<std::size_t> results;
};

/// Adds to the layer of an If or a Loop how its ports are connected to one of its bodies.
void write_port_map(pugi::xml_node layer, const Node& node, const BodyUse& use, const BodyIds& ids);

}  // namespace tercet::ir
