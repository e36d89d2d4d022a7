#pragma once

#include "tercet/plugin/importer.hpp"

namespace tercet {

/// The reader for a model: by its file's extension, and failing that by how it starts. Loads it if need be.
ImportFunction importer_for(const ModelSource& source);

}  // namespace tercet
