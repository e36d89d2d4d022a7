#pragma once

#include "core/cache/entry.hpp"
#include "tercet/exported_model.hpp"
#include "tercet/plugin/importer.hpp"

// What an exported model has beyond a cache entry, and any later Tercet reads: its IR and its settings.
namespace tercet::cache {

void write_exported(const std::filesystem::path& path, const Model& model, const ExportSettings& settings,
                    EntryWriter& compiled);

/// The name of an installed image, or the way to a folder from the export's own, which may lead anywhere.
std::string stored_image(const Archive& archive);

/// That image as an option. Empty for a folder that is not within the export's own, with all of its files.
std::string usable_image(const std::filesystem::path& exported, const std::string& image);

/// An `ImportFunction`.
Graph read_exported(const ModelSource& source, const ReadOptions& options);

}  // namespace tercet::cache
