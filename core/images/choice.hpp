#pragma once

#include "core/runtime/target.hpp"
#include "tercet/model.hpp"

// Which image a model gets. All of a selection's devices that take images get the same one.
namespace tercet {

/// The images that may come of the choice: the one that is named, or else those that all these devices offer. Empty if
/// no device takes images.
OverlayImages candidate_images(const Selection& selection);

/// Whether it takes the model to tell which of the candidates it gets.
bool needs_choice(const Selection& selection, const OverlayImages& candidates);

/// One of the candidates. Throws if there is an error bound, and none meets it.
std::shared_ptr<const OverlayImage> choose_image(const Model& model, const Selection& selection,
                                                 const OverlayImages& candidates);

/// See `Core::rank_images`.
std::vector<ImageRank> rank_images(const Model& model, const Selection& selection);

/// As if the user had named this one of the candidates, and given no bound or samples.
Selection with_image(Selection selection, const OverlayImage& image);

}  // namespace tercet
