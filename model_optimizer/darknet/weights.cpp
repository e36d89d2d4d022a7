#include "model_optimizer/darknet/weights.hpp"

#include "tercet/plugin/fail.hpp"

namespace tercet::darknet {

Weights::Weights(const ModelSource& source, std::size_t layers) : name_(source.weights_name), taken_(layers) {
  if (!source.weights) return;
  try {
    ByteReader& file = file_.emplace(source.weights);
    const std::int64_t major = file.read<std::uint32_t>();
    const std::int64_t minor = file.read<std::uint32_t>();
    has_norm_biases_ = file.read<std::uint32_t>() == 5;
    is_transposed_ = major > 1000 || minor > 1000;
    // The number of pictures seen in training.
    file.bytes(major * 10 + minor >= 2 && !is_transposed_ ? 8 : 4);
  } catch (...) {
    rethrow_with_context(name_);
  }
}

void Weights::start(std::size_t layer) {
  layer_ = layer;
  next_ = 0;
}

Tensor Weights::kernel(const Shape& shape, std::int64_t fan_in, Value x) {
  return take(shape, [&] { return random_.kernel(shape, fan_in, x); });
}

Tensor Weights::offsets(const Shape& shape) {
  return take(shape, [&] { return random_.offsets(shape); });
}

Tensor Weights::factors(const Shape& shape) {
  return take(shape, [&] { return random_.factors(shape); });
}

Tensor Weights::take(const Shape& shape, const std::function<Tensor()>& make_up) {
  std::vector<Tensor>& taken = taken_[layer_];
  if (next_ == taken.size()) {
    if (file_ && element_count(shape) * sizeof(float) > bytes_left()) {
      fail("{} ends within its weights: the file is cut short, or belongs to another cfg", name_);
    }
    taken.push_back(file_ ? file_->tensor(f32, shape) : make_up());
    last_taker_ = layer_;
  }
  const Tensor& tensor = taken[next_++];
  if (tensor.shape() != shape) fail("it needs weights {}, but has {}", to_string(shape), to_string(tensor.shape()));
  return tensor;
}

}  // namespace tercet::darknet
