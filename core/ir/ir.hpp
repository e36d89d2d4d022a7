#pragma once

#include "tercet/plugin/importer.hpp"

namespace tercet {

/// The `ImportFunction` of IR versions 10 and 11.
Graph read_ir(const ModelSource& source, const ReadOptions& options);

/// Writes IR version 11 to `xml_path` and the `.bin` beside it: both or neither. The graph has been through
/// `lower_for_ir`. The same graph gives the same bytes. `progress` may be empty.
void write_ir(const Graph& graph, const std::filesystem::path& xml_path, const std::function<void(double)>& progress);

}  // namespace tercet
