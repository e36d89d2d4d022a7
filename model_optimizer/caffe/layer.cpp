#include "model_optimizer/caffe/layer.hpp"

namespace tercet::caffe {
namespace {

Shape without_ones(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

}  // namespace

Value Layer::input(std::size_t index) const {
  if (index >= inputs.size()) fail("it has {} bottoms, but needs {}", inputs.size(), index + 1);
  return inputs[index];
}

std::int64_t Layer::axis(const Settings& group, std::string_view key, std::int64_t fallback) const {
  return normalize_axis(group.integer(key, fallback), input().rank());
}

Value Layer::kernel(const Shape& shape, std::int64_t fan_in) {
  return build.constant(random != nullptr ? random->kernel(shape, fan_in, input()) : next_blob(shape));
}

Value Layer::offsets(const Shape& shape) {
  return build.constant(random != nullptr ? random->offsets(shape) : next_blob(shape));
}

Value Layer::factors(const Shape& shape) {
  return build.constant(random != nullptr ? random->factors(shape) : next_blob(shape));
}

Value Layer::bias(const Settings& group, const Shape& shape) {
  return group.flag("bias_term", true) ? offsets(shape) : Value{};
}

Tensor Layer::next_blob(const Shape& shape) {
  if (blobs.empty()) fail("the weights file has no weights for a layer of this name");
  if (taken == blobs.size()) fail("it needs more blobs than the {} that the weights file has for it", blobs.size());
  const Tensor blob = decode_blob(blobs[taken++]);
  if (without_ones(blob.shape()) != without_ones(shape)) {
    fail("it needs a blob of shape {}, but the weights file has {}", to_string(shape), to_string(blob.shape()));
  }
  return blob.reshaped(shape);
}

}  // namespace tercet::caffe
