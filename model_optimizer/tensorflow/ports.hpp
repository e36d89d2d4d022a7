#pragma once

#include "model_optimizer/tensorflow/source_model.hpp"

// Which tensors of a model are its inputs and outputs, and what they are called.
namespace tercet::tensorflow {

struct NamedPort {
  Port port;
  /// The signature's name or the user's, then the graph's.
  std::vector<std::string> names;
};

/// Those that `wanted` names; else those of the default signature; else the tensors that nothing reads.
std::vector<NamedPort> choose_outputs(const SourceModel& model, const std::vector<std::string>& wanted);

/// The placeholders that the outputs need, and the tensors at which `shapes` cuts the model.
std::vector<NamedPort> choose_inputs(const SourceModel& model, const std::vector<NamedPort>& outputs,
                                     const InputShapes& shapes);

/// What the file says of an input's shape, or else what the layers that read it need. None if the rank is open.
std::optional<PartialShape> declared_shape(const SourceModel& model, Port input);

}  // namespace tercet::tensorflow
