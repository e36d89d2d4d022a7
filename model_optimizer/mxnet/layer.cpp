#include "model_optimizer/mxnet/layer.hpp"

namespace tercet::mxnet {

Value Layer::input(std::size_t index) const {
  if (index >= inputs.size()) fail("it has {} inputs, but needs {}", inputs.size(), index + 1);
  if (!inputs[index]) fail("the weights file has no '{}'", input_names[index]);
  return inputs[index];
}

std::int64_t Layer::axis(std::string_view key, std::optional<std::int64_t> fallback) const {
  return normalize_axis(settings.integer(key, fallback), input().rank());
}

Value Layer::kernel(std::size_t index, const Shape& shape, std::int64_t fan_in) const {
  return makes_up(index) ? build.convert(build.constant(random->kernel(shape, fan_in, input())), input().type())
                         : stored(index, shape);
}

Value Layer::offsets(std::size_t index, const Shape& shape) const {
  return makes_up(index) ? build.convert(build.constant(random->offsets(shape)), input().type()) : stored(index, shape);
}

Value Layer::factors(std::size_t index, const Shape& shape) const {
  return makes_up(index) ? build.convert(build.constant(random->factors(shape)), input().type()) : stored(index, shape);
}

Value Layer::stored(std::size_t index, const Shape& shape) const {
  const Value weights = input(index);
  if (!compatible(weights.shape(), to_partial(shape))) {
    fail("it needs '{}' with shape {}, but that has {}", input_names[index], to_string(shape),
         to_string(weights.shape()));
  }
  return weights;
}

}  // namespace tercet::mxnet
