#pragma once

#include <filesystem>
#include <string_view>

#include "tercet/tensor.hpp"

namespace tercet {

/// What a file is to a model.
struct FileKind {
  /// "ir", "exported", or the name of an importer.
  std::string_view format;
  enum class Part : std::uint8_t { whole, definition, weights } part = Part::whole;
};

/// By the file's first bytes and its name. Throws if it is no part of a model, and says what it is if they tell.
FileKind identify(const Tensor& file, const std::filesystem::path& path);

/// Throws if the first bytes are those of something that users mistake for a model or its weights.
void refuse_foreign(const Tensor& file);

}  // namespace tercet
