#pragma once

#include <optional>

#include "core/cache/folder.hpp"
#include "core/runtime/target.hpp"

// How a cached model keeps the image that was chosen for it, so that a warm start need not read the model.
namespace tercet::cache {

void note_image(const Folder& folder, const std::string& model_digest, const Selection& selection,
                const OverlayImage& image);
/// The one of the candidates that was noted for this model, these devices, and this bound and these samples. Null if
/// there is none, or it has changed since.
std::shared_ptr<const OverlayImage> recall_image(const Folder& folder, const std::string& model_digest,
                                                 const Selection& selection, const OverlayImages& candidates);

}  // namespace tercet::cache
