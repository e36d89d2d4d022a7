#pragma once

#include <filesystem>

#include "tercet/tensor.hpp"

namespace tercet {

/// Throws if `relative`, or a link on its way, leads outside the folder of the file `model`: a model from a stranger
/// must not read the user's other files. Where the model is itself a link, the other file may be a link to the same
/// place: to the file of that name beside the real model, or, in a Hugging Face cache, to another of the blobs.
void check_in_folder(const std::filesystem::path& model, const std::filesystem::path& relative);

/// `map_file` for each file that a model names or implies, and that the user did not name.
Tensor map_in_folder(const std::filesystem::path& model, const std::filesystem::path& relative);

}  // namespace tercet
