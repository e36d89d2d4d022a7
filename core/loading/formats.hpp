#pragma once

#include "tercet/plugin/importer.hpp"

namespace tercet {

/// Maps a model's files. `path` may be a definition, its weights file or a SavedModel's folder. Where a format has two
/// files and only one is named, the other is looked for beside it. Errors name the file.
ModelSource open_model(const std::filesystem::path& path, const std::filesystem::path& weights,
                       const ReadOptions& options);

/// The reader for a model, loaded if need be. Throws if the format has no use for one of `options`.
ImportFunction importer_for(const ModelSource& source, const ReadOptions& options);

}  // namespace tercet
