#pragma once

#include <optional>

#include "core/cache/folder.hpp"
#include "core/support/mapped_files.hpp"
#include "tercet/model.hpp"

// How the cache knows a model by its content.
namespace tercet::cache {

/// Of its layers, names and weights.
std::string digest_of(const Model& model);

/// Notes that reading `path` took these files, with this content, and gave a model with this digest.
void note_source(const Folder& folder, const std::filesystem::path& path, const std::vector<MappedFile>& files,
                 const std::string& model_digest);
/// That digest, if each of the files still has that content. So a warm start needs no importer.
std::optional<std::string> recall_source(const Folder& folder, const std::filesystem::path& path);

}  // namespace tercet::cache
