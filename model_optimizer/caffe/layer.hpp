#pragma once

#include "model_optimizer/caffe/caffemodel.hpp"
#include "model_optimizer/common/along_axes.hpp"
#include "model_optimizer/common/elementwise.hpp"
#include "model_optimizer/common/image_layers.hpp"
#include "model_optimizer/common/network.hpp"
#include "model_optimizer/common/random_weights.hpp"
#include "model_optimizer/common/settings.hpp"
#include "tercet/plugin/fail.hpp"

namespace tercet::caffe {

/// What a layer's translation sees. A parameter that it does not ask for makes the layer unsupported.
struct Layer {
  const LayerSite& build;
  const Settings& settings;
  const Values& inputs;
  const Blobs& blobs;
  /// Null unless weights are made up.
  RandomWeights* random;
  /// How many of `blobs` have been taken.
  std::size_t taken = 0;

  /// Throws if there is none.
  Value input(std::size_t index = 0) const;
  std::size_t top_count() const { return settings.texts("top").size(); }
  /// An axis of the first input, counted from the front.
  std::int64_t axis(const Settings& group, std::string_view key, std::int64_t fallback) const;

  /// Each takes the next blob, which must have this shape but for axes of size 1. See `RandomWeights`.
  Value kernel(const Shape& shape, std::int64_t fan_in);
  Value offsets(const Shape& shape);
  Value factors(const Shape& shape);
  /// Null if the group's bias_term is false.
  Value bias(const Settings& group, const Shape& shape);

 private:
  Tensor next_blob(const Shape& shape);
};

struct LayerType {
  /// In lower case with no underscores, which makes "InnerProduct" and V1's INNER_PRODUCT one.
  std::string_view names;
  Values (*translate)(Layer& layer);
};

std::span<const LayerType> window_layers();
std::span<const LayerType> arithmetic_layers();
std::span<const LayerType> shape_layers();
std::span<const LayerType> detection_layers();
std::span<const LayerType> recurrent_layers();

}  // namespace tercet::caffe
