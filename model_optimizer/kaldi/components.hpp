#pragma once

#include <functional>

#include "model_optimizer/kaldi/model_file.hpp"
#include "tercet/plugin/layer_builder.hpp"

namespace tercet::kaldi {

/// What a node does to its input, whose rows are frames.
struct Component {
  struct Tap {
    std::int64_t offset = 0;
    /// Counts as zero where the frame cannot be computed.
    bool is_optional = false;
  };

  /// Of one tap. A constant has no taps.
  std::int64_t input_dim = 0;
  std::int64_t output_dim = 0;
  /// Gets the taps side by side. Null for an affine component.
  std::function<Value(const LayerBuilder& build, Value x)> apply{};
  std::vector<Tap> taps{Tap{}};
  /// An affine component's, [output_dim, taps * input_dim]. The bias may be null.
  Tensor weights{};
  Tensor bias{};
};

/// As it computes at test time. Throws if it is not supported.
Component make_component(const StoredComponent& stored, bool is_binary);

}  // namespace tercet::kaldi
