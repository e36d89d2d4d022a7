#pragma once

#include "tercet/plugin/graph.hpp"

namespace tercet::ir {

/// The same computation, in the forms of our ops that OpenVINO accepts and reads as we do. It may have dead nodes.
Graph to_openvino_form(const Graph& graph);

}  // namespace tercet::ir
