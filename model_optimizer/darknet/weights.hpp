#pragma once

#include <optional>

#include "model_optimizer/common/byte_reader.hpp"
#include "model_optimizer/common/random_weights.hpp"
#include "tercet/plugin/importer.hpp"

namespace tercet::darknet {

/// A .weights file is one run of floats, in which only the layers before it tell where a layer's start. So the layers
/// first take theirs in order. After that, any layer gets the same tensors again.
class Weights {
 public:
  /// Random ones if the source has no weights.
  Weights(const ModelSource& source, std::size_t layers);

  /// What is taken from now on is this layer's, from its first tensor on.
  void start(std::size_t layer);
  Tensor kernel(const Shape& shape, std::int64_t fan_in, Value x);
  Tensor offsets(const Shape& shape);
  Tensor factors(const Shape& shape);

  /// The oldest files hold a connected layer's weights as [in, out].
  bool is_transposed() const { return is_transposed_; }
  /// AlexeyAB's fork, which writes revision 5, gives a [batchnorm] section biases.
  bool has_norm_biases() const { return has_norm_biases_; }
  /// The bytes that no layer has taken, and the last layer that took any.
  std::size_t bytes_left() const { return file_ ? file_->rest().size() : 0; }
  std::size_t last_taker() const { return last_taker_; }

 private:
  Tensor take(const Shape& shape, const std::function<Tensor()>& make_up);

  std::optional<ByteReader> file_;
  std::string name_;
  RandomWeights random_;
  bool is_transposed_ = false;
  bool has_norm_biases_ = false;
  std::vector<std::vector<Tensor>> taken_;
  std::size_t layer_ = 0;
  std::size_t next_ = 0;
  std::size_t last_taker_ = 0;
};

}  // namespace tercet::darknet
