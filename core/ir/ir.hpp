#pragma once

#include "tercet/plugin/importer.hpp"

namespace tercet {

namespace ir {
class WeightsWriter;
}

/// The `ImportFunction` of IR versions 10 and 11.
Graph read_ir(const ModelSource& source, const ReadOptions& options);

/// Writes IR version 11 to `xml_path` and the `.bin` beside it: both or neither. The graph has been through
/// `lower_for_ir`. The same graph gives the same bytes. `progress` may be empty.
void write_ir(const Graph& graph, const std::filesystem::path& xml_path, const std::function<void(double)>& progress);
/// The XML alone, with no record of the weights, which are placed in `weights`.
std::string write_ir_text(const Graph& graph, ir::WeightsWriter& weights);

}  // namespace tercet
