#include "model_optimizer/common/random_weights.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "tercet/plugin/fail.hpp"
#include "tercet/plugin/ops.hpp"

namespace tercet {
namespace {

constexpr std::int64_t max_random_elements = std::int64_t{1} << 30;
constexpr int max_depth = 500;

bool is_any(const Node& node, std::initializer_list<const Op*> kinds) {
  return std::ranges::find(kinds, node.op) != kinds.end();
}

}  // namespace

Tensor RandomWeights::kernel(const Shape& shape, std::int64_t fan_in, Value x) {
  const auto [mean, variance] = spread_of(x, 0);
  const double power = std::clamp(mean * mean + variance, 1e-2, 1e4);
  return uniform(shape, 0, static_cast<float>(std::sqrt(3 / (power * std::max<std::int64_t>(fan_in, 1)))));
}

Tensor RandomWeights::uniform(const Shape& shape, float middle, float reach) {
  if (element_count(shape) > max_random_elements) {
    fail("random weights of shape {} are past the limit of 2^30 elements", to_string(shape));
  }
  Tensor tensor(f32, shape);
  // Knuth's linear congruential generator: the standard distributions differ between C++ libraries, and are slow.
  for (float& element : tensor.data<float>()) {
    state_ = state_ * 6364136223846793005U + 1442695040888963407U;
    element = middle + reach * 0x1p-31F * static_cast<float>(static_cast<std::int32_t>(state_ >> 32));
  }
  return tensor;
}

RandomWeights::Spread RandomWeights::spread_of(Value x, int depth) {
  if (const auto known = spreads_.find(x.node); known != spreads_.end()) return known->second;
  const Spread spread = depth < max_depth ? estimate(*x.node, depth + 1) : Spread{};
  return spreads_[x.node] = std::isfinite(spread.mean + spread.variance) ? spread : Spread{};
}

RandomWeights::Spread RandomWeights::estimate(const Node& node, int depth) {
  if (const Tensor& known = node.output().known(); known && known.size() > 0) {
    const Reals numbers = to_reals(known);
    double sum = 0;
    double squares = 0;
    for (const double number : numbers) {
      sum += number / numbers.size();
      squares += number * number / numbers.size();
    }
    return {sum, std::max(squares - sum * sum, 0.0)};
  }
  if (node.inputs.empty() || node.op->macs) return {};
  if (is_any(node, {&ops::Sigmoid, &ops::HSigmoid})) return {0.5, 0.05};
  if (node.is(ops::Tanh)) return {0, 0.4};

  const Spread x = spread_of(node.inputs[0], depth);
  const double deviation = std::sqrt(x.variance) + 1e-9;
  if (is_any(node, {&ops::Relu, &ops::PRelu, &ops::Clamp, &ops::Elu, &ops::Swish, &ops::HSwish, &ops::Mish, &ops::Gelu,
                    &ops::SoftPlus})) {
    // The moments of a normal distribution that is cut off at zero.
    const double z = x.mean / deviation;
    const double share = std::erfc(-z / std::numbers::sqrt2) / 2;
    const double density = std::exp(-z * z / 2) / std::sqrt(2 * std::numbers::pi);
    const double mean = x.mean * share + deviation * density;
    const double power = (x.mean * x.mean + x.variance) * share + x.mean * deviation * density;
    return {mean, std::max(power - mean * mean, 0.0)};
  }
  if (node.is(ops::MaxPool)) return {x.mean + deviation / 2, x.variance};
  if (node.is(ops::Sqrt)) return {std::sqrt(std::abs(x.mean)), 0};
  if (node.is(ops::MVN)) return {};
  if (!is_any(node, {&ops::Add, &ops::Subtract, &ops::Multiply, &ops::Divide})) return x;

  const Spread y = spread_of(node.inputs[1], depth);
  if (node.is(ops::Add)) return {x.mean + y.mean, x.variance + y.variance};
  if (node.is(ops::Subtract)) return {x.mean - y.mean, x.variance + y.variance};
  if (node.is(ops::Divide)) return {x.mean / y.mean, x.variance / (y.mean * y.mean)};
  return {x.mean * y.mean, x.variance * (y.variance + y.mean * y.mean) + y.variance * x.mean * x.mean};
}

}  // namespace tercet
