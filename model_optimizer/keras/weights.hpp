#pragma once

#include "model_optimizer/keras/hdf5/file.hpp"
#include "model_optimizer/keras/source_model.hpp"

namespace tercet::keras {

/// Gives each layer its weights, or the reason why it has none. The file may be laid out as in a .keras archive, by
/// the layers' classes, or as an .h5 file of old, with a list for each layer.
void bind_weights(SourceModel& model, const Hdf5File& file);

}  // namespace tercet::keras
