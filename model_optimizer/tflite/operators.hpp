#pragma once

#include "model_optimizer/common/network.hpp"
#include "model_optimizer/tflite/source_model.hpp"

namespace tercet::tflite {

using tensorflow::Operation;

/// How an operator is translated. Its operands are real numbers, and an option called "activation" is applied for it.
struct OperatorEntry {
  std::int32_t code;
  /// A custom operator is found by this.
  std::string_view name;
  /// The TensorFlow op that means the same. Empty if there is none.
  std::string_view op = {};
  /// Its options, as `SourceOperator::options` takes them, under that op's names for them.
  std::string_view fields = {};
  /// For an operator that has no such op.
  Values (*translate)(const LayerSite& site, const Operation& operation) = nullptr;
};

/// Null if the operator is unknown. An entry with neither `op` nor `translate` only gives its name.
const OperatorEntry* find_operator(const SourceOperator& source);

/// Applies one of the activations that operators fuse, by its number.
Value fused_activation(const LayerBuilder& build, Value x, std::int64_t kind);

/// The custom operator that ends an SSD: it decodes the boxes, and suppresses those that overlap.
Values detection_post_process(const LayerSite& build, const Operation& op);

}  // namespace tercet::tflite
