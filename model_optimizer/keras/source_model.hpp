#pragma once

#include <map>

#include "model_optimizer/keras/config.hpp"
#include "tercet/plugin/importer.hpp"

namespace tercet::keras {

struct LayerEntry;

/// A layer, a model or one of Keras's ops, as its description has it.
struct SourceLayer {
  enum class Role : std::uint8_t { layer, input, sequential, functional, bidirectional, time_distributed };

  std::string name;
  /// The class, as the file writes it.
  std::string kind;
  Role role = Role::layer;
  /// How a plain layer is translated. Null if it is not supported.
  const LayerEntry* entry = nullptr;
  /// The whole description, its "config", and that of an RNN's cell.
  Config description{};
  Config config{};
  Config cell{};
  /// A model's layers, or those that a wrapper runs.
  std::vector<SourceLayer> children{};
  /// The half of a Bidirectional that its description implies.
  bool is_reversed = false;

  /// By the names in its entry.
  std::map<std::string, Tensor, std::less<>> weights{};
  /// Why it has not got them. That is an error only if the layer is needed.
  std::string weights_fault{};

  Config setting(std::string_view key) const { return config[key].is_present() ? config[key] : cell[key]; }
};

struct SourceModel {
  SourceLayer root;
  /// Keras's major version: 2 or 3.
  int version = 3;
  /// From Keras 3.16 on, a mask ends at a recurrent layer or a TimeDistributed.
  bool masks_pass_sequence_layers = true;
};

/// Reads a .keras archive, an .h5 file, or a JSON description with its weights or without.
SourceModel parse_model(const ModelSource& source);

}  // namespace tercet::keras
