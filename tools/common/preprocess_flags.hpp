#pragma once

#include "tercet/preprocess.hpp"
#include "tools/common/command_line.hpp"
#include "tools/common/picture_input.hpp"

namespace tercet::apps {

/// `--input-type`, `--resize` and the others that describe a frame. Any of them sets `target`.
std::vector<Option> frame_options(std::optional<Preprocessing>& target);

/// `--mean`, `--scale` and `--reverse-channels`.
std::vector<Option> picture_options(PictureOptions& target);

/// Makes those three steps of the model. Picture files are then only to be decoded, as the frame that `steps`
/// describes.
void move_into_model(PictureOptions& pictures, std::optional<Preprocessing>& steps);

}  // namespace tercet::apps
