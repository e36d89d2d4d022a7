#include "tests/plugins/fpga_dla/compiler/random_layers.hpp"

#include <algorithm>
#include <cmath>

#include "tercet/plugin/axes.hpp"

namespace tercet::test::overlay {
namespace {

std::int64_t size_of(Value x, std::int64_t axis) { return x.shape()[axis].value(); }

Value filters(Draw& net, Shape shape, std::int64_t groups, std::int64_t terms) {
  if (groups > 1) shape.insert(shape.begin(), groups);
  const double bound = 2 / std::sqrt(static_cast<double>(terms));
  return net.constant(net.data(shape, -bound, bound));
}

Value per_channel(Draw& net, Value x, double low, double high) {
  Shape shape(x.rank(), 1);
  shape[1] = size_of(x, 1);
  return net.constant(net.data(shape, low, high));
}

std::int64_t random_groups(Draw& net, Value x) {
  const std::int64_t groups = net.pick<std::int64_t>({1, 1, 1, 2, 3, 4, size_of(x, 1)});
  return size_of(x, 1) % groups == 0 ? groups : 1;
}

/// A window that fits x with its pads.
Attributes random_window(Draw& net, Value x, Ints& kernel, bool dilated, bool pads_within) {
  Ints strides, dilations, begin, end;
  for (std::int64_t axis = 2; axis < x.rank(); ++axis) {
    const auto taps = net.pick<std::int64_t>({1, 2, 2, 3, 3, 3, 4, 5, 7});
    dilations.push_back(dilated ? net.pick({1, 1, 1, 2, 5}) : 1);
    strides.push_back(net.pick<std::int64_t>({1, 1, 1, 2, 3, taps}));
    begin.push_back(net.chance() ? 0 : net.between(0, pads_within ? (taps - 1) / 2 : 4));
    end.push_back(net.chance() ? 0 : net.between(0, pads_within ? (taps - 1) / 2 : 4));
    const std::int64_t room = size_of(x, axis) + (pads_within ? 0 : begin.back() + end.back());
    kernel.push_back(std::min(taps, (room - 1) / dilations.back() + 1));
    if (pads_within && kernel.back() < taps) begin.back() = end.back() = 0;
  }
  Attributes attributes{{"strides", strides}, {"pads_begin", begin}, {"pads_end", end}};
  if (dilated) attributes.set("dilations", dilations);
  return attributes;
}

Value random_slice(Draw& net, Value x) {
  const std::int64_t axis = net.between(1, x.rank() - 1);
  const std::int64_t size = size_of(x, axis);
  const std::int64_t low = net.chance() ? net.between(0, size / 2) / 8 * 8 : net.between(0, size / 2);
  const std::int64_t high = net.chance() ? size : net.between(low + 1, size);
  const auto step = net.pick<std::int64_t>({1, 1, 1, 2, -1, -3});
  return net(ops::Slice,
             {x, net.integers({step > 0 ? low : high - 1}), net.integers({step > 0 ? high : low - 1 - size}),
              net.integers({step}), net.integers({axis})});
}

Value random_pad(Draw& net, Value x) {
  Ints begin(x.rank());
  Ints end(x.rank());
  for (std::int64_t axis = 2; axis < x.rank(); ++axis) {
    const std::int64_t most = std::min<std::int64_t>(size_of(x, axis) - 1, 3);
    begin[axis] = net.between(most > 1 ? -1 : 0, most);
    end[axis] = net.between(0, most);
  }
  return net(ops::Pad, {x, net.integers(begin), net.integers(end), net.scalar(net.pick({0.0, -0.75}))},
             {{"pad_mode", net.pick({"constant", "constant", "edge", "reflect", "symmetric"})}});
}

Value random_resize(Draw& net, Value x) {
  Ints sizes;
  for (std::int64_t axis = 2; axis < x.rank(); ++axis) {
    const std::int64_t size = size_of(x, axis);
    sizes.push_back(size < 20 && net.chance() ? size * net.between(1, 3) : net.between(1, 25));
  }
  return net(ops::Interpolate, {x, net.integers(sizes), net.integers(axis_range(2, x.rank()))},
             {{"mode", "nearest"},
              {"shape_calculation_mode", "sizes"},
              {"coordinate_transformation_mode", net.pick({"asymmetric", "half_pixel", "align_corners"})},
              {"nearest_mode", net.pick({"floor", "round_prefer_floor"})}});
}

Value random_reshape(Draw& net, Value x) {
  const Shape shape = Draw::shape_of(x);
  if (net.chance(4)) return net.reshape(x, {shape[0], -1, 1, 1});
  if (net.chance() && element_count(shape) < 1500) return net.reshape(x, {shape[0], shape.back(), -1, shape[1]});
  return net.reshape(x, net.chance() ? Ints{shape[0], shape[1], -1} : Ints{shape[0], shape[1], shape.back(), -1});
}

Value random_concat(Draw& net, Value x) {
  const std::int64_t axis = net.chance() ? 1 : net.between(1, x.rank() - 1);
  Shape shape = Draw::shape_of(x);
  shape[axis] = net.between(1, 9);
  const Value other = net.chance() ? net.input(net.data(shape)) : net.constant(net.data(shape));
  return net.builder().concat(net.chance() ? std::vector{other, x} : std::vector{x, net(ops::Tanh, {other}), x}, axis);
}

/// Any other shape with as many images.
Value random_regrouping(Draw& net, Value x) {
  Shape shape(net.between(2, 6), 1);
  shape[0] = size_of(x, 0);
  std::int64_t rest = element_count(Draw::shape_of(x)) / shape[0];
  for (std::int64_t factor = 2; rest > 1; ++factor) {
    for (; rest % factor == 0; rest /= factor) shape[net.between(1, std::ssize(shape) - 1)] *= factor;
  }
  return net.reshape(x, shape);
}

Value random_transpose(Draw& net, Value x) {
  Ints order = axis_range(0, x.rank());
  for (std::int64_t axis = 2; axis < x.rank(); ++axis) std::swap(order[axis], order[net.between(1, axis)]);
  return net(ops::Transpose, {x, net.integers(order)});
}

/// Joins x to an earlier value, if their shapes allow.
Value random_join(Draw& net, Value x, Value earlier) {
  Shape shape = Draw::shape_of(earlier);
  if (shape == Draw::shape_of(x) && !net.chance(4)) {
    const Op& op = *net.pick({&ops::Add, &ops::Add, &ops::Subtract, &ops::Multiply});
    return net.chance() ? net(op, {x, earlier}) : net(op, {earlier, x});
  }
  shape[1] = size_of(x, 1);
  return shape == Draw::shape_of(x) ? net.builder().concat({earlier, x}, 1) : x;
}

}  // namespace

Value random_image(Draw& net, std::int64_t channels, std::int64_t most_side) {
  Shape shape{net.pick({1, 1, 2, 5}), channels, net.between(1, most_side), net.between(2, most_side)};
  if (net.chance(8)) shape = {shape[0], channels, shape[2] * shape[3]};
  if (channels == 1 || net.chance()) return net.input(net.data(shape));
  std::vector<Value> parts;
  const std::int64_t first = net.between(1, channels - 1);
  for (const std::int64_t part : {first, channels - first}) {
    shape[1] = part;
    parts.push_back(net.clamp(net.input(net.data(shape)), -0.9, 0.9));
  }
  return net.builder().concat(parts, 1);
}

Value convolve(Draw& net, Value x, std::int64_t outputs, std::int64_t size, std::int64_t stride, std::int64_t groups) {
  const std::size_t axes = x.rank() - 2;
  Shape shape{outputs / groups, size_of(x, 1) / groups};
  shape.insert(shape.end(), axes, size);
  const Value y =
      net(groups > 1 ? ops::GroupConvolution : ops::Convolution,
          {x, filters(net, shape, groups, element_count(shape) / shape[0])},
          {{"strides", Ints(axes, stride)}, {"pads_begin", Ints(axes, size / 2)}, {"pads_end", Ints(axes, size / 2)}});
  return net(ops::Add, {y, per_channel(net, y, -0.5, 0.5)});
}

Value fully_connected(Draw& net, Value x, std::int64_t outputs) {
  if (x.rank() > 2) x = net.reshape(x, {0, -1});
  const bool transposed = net.chance();
  const std::int64_t inputs = size_of(x, 1);
  const Value y =
      net(ops::MatMul, {x, filters(net, transposed ? Shape{outputs, inputs} : Shape{inputs, outputs}, 1, inputs)},
          {{"transpose_b", transposed}});
  return net(ops::Add, {y, net.constant(net.data({outputs}))});
}

Value random_convolution(Draw& net, Value x) {
  const std::int64_t groups = random_groups(net, x);
  Shape shape{groups > 4 ? net.pick({1, 1, 2}) : ceil_div(net.width(), groups), size_of(x, 1) / groups};
  const Attributes attributes = random_window(net, x, shape, true, false);
  return net(groups > 1 ? ops::GroupConvolution : ops::Convolution,
             {x, filters(net, shape, groups, element_count(shape) / shape[0])}, attributes);
}

Value random_deconvolution(Draw& net, Value x) {
  const std::int64_t groups = random_groups(net, x);
  const std::size_t axes = x.rank() - 2;
  Shape shape{size_of(x, 1) / groups, groups > 4 ? 1 : net.pick({1, 5, 16, 35})};
  Ints begin(axes);
  Ints end(axes);
  for (std::size_t axis = 0; axis < axes; ++axis) {
    shape.push_back(net.between(1, 5));
    (net.chance() ? begin : end)[axis] = net.between(-1, shape.back() - 1);
  }
  return net(groups > 1 ? ops::GroupConvolutionBackpropData : ops::ConvolutionBackpropData,
             {x, filters(net, shape, groups, element_count(shape) / shape[1])},
             {{"strides", net.list(axes, 1, 3)},
              {"dilations", net.list(axes, 1, 2)},
              {"pads_begin", begin},
              {"pads_end", end},
              {"output_padding", net.list(axes, 0, 1)}});
}

Value random_pool(Draw& net, Value x) {
  const bool largest = net.chance();
  Ints kernel;
  Attributes attributes = random_window(net, x, kernel, largest, true);
  attributes.set("kernel", kernel);
  attributes.set("rounding_type",
                 largest ? net.pick({"floor", "ceil_torch"}) : net.pick({"floor", "ceil", "ceil_torch"}));
  if (!largest) attributes.set("exclude-pad", net.chance());
  return net(largest ? ops::MaxPool : ops::AvgPool, {x}, attributes);
}

Value random_reduction(Draw& net, Value x) {
  const Ints axes = net.chance(3) ? Ints{net.between(2, x.rank() - 1)} : axis_range(2, x.rank());
  return net(*net.pick({&ops::ReduceMean, &ops::ReduceMax}), {x, net.integers(axes)}, {{"keep_dims", true}});
}

Value random_response_norm(Draw& net, Value x) {
  return net(ops::LRN, {x, net.integers({1})},
             {{"alpha", net.pick({1e-4, 0.5, 8.0})},
              {"beta", net.pick({0.75, 0.5})},
              {"bias", net.pick({1.0, 2.0})},
              {"size", net.between(1, 5)}});
}

Value random_movement(Draw& net, Value x) {
  return net.pick({random_slice, random_slice, random_pad, random_resize, random_reshape, random_concat})(net, x);
}

Value random_activation(Draw& net, Value x) {
  using namespace ops;
  switch (net.between(0, 7)) {
    case 0: return net.clamp(x, -0.5, 6);
    case 1: return net(PRelu, {x, net.chance() ? net.scalar(0.1) : per_channel(net, x, -1, 1)});
    case 2: return net.chance() ? net.with(Minimum, x, 0.75) : net(Maximum, {net.scalar(-0.25), x});
    case 3: return net.with(Power, net(Abs, {net(Tanh, {x})}), net.pick({0.5, 1.5, 2.0, 3.0}));
    case 4:
    case 5: return net(Relu, {x});
    default: break;
  }
  const Op& op = *net.pick({&Abs, &Asinh, &Atan, &Elu, &Erf, &Gelu, &HSigmoid, &HSwish, &Mish, &Negative, &Sigmoid,
                            &SoftPlus, &SoftSign, &Swish, &Tanh});
  return &op == &Elu ? net(op, {x}, {{"alpha", 0.7}}) : net(op, {x});
}

Value random_arithmetic(Draw& net, Value x) {
  using namespace ops;
  if (net.chance(4)) return net(Add, {net(Multiply, {x, per_channel(net, x, 0.5, 1.5)}), per_channel(net, x, -1, 1)});
  Shape shape = Draw::shape_of(x);
  const bool broadcasts = net.chance();
  for (std::int64_t& size : shape) size = broadcasts && net.chance() ? 1 : size;
  const bool is_constant = net.chance();
  while (is_constant && !shape.empty() && shape.front() == 1 && net.chance()) shape.erase(shape.begin());
  const Tensor data = net.data(shape, 0.5, 1.5);
  const Value other = is_constant ? net.constant(data) : net.input(data);
  if (is_constant && net.chance(5)) return net(Divide, {x, other});
  const Op& op = *net.pick({&Add, &Subtract, &Multiply});
  return net.chance() ? net(op, {x, other}) : net(op, {other, x});
}

Value random_softmax(Draw& net, Value x) { return net(ops::Softmax, {x}, {{"axis", net.between(1, x.rank() - 1)}}); }

Value random_shuffle(Draw& net, Value x) {
  for (std::int64_t count = net.between(1, 5); count > 0; --count) {
    const Value y = net.pick({random_transpose, random_transpose, random_regrouping})(net, x);
    const bool joins = net.chance(5) && element_count(Draw::shape_of(x)) < 5000;
    const Ints flat{size_of(x, 0), -1};
    x = joins ? net.builder().concat({net.reshape(y, flat), net.reshape(x, flat)}, 1) : y;
    if (net.chance(8) && std::ranges::max(Draw::shape_of(x)) <= 3072) x = random_softmax(net, x);
    if (net.chance(6) && x.rank() <= 4) x = net(ops::Abs, {x});
  }
  return x;
}

Value random_graph(Draw& net) {
  Value x = random_image(net, net.pick({1, 3, 8, 20}), 20);
  std::vector<Value> earlier;
  for (std::int64_t layers = net.between(3, 12); layers > 0; --layers) {
    earlier.push_back(x);
    if (net.chance(6)) x = earlier[net.between(0, std::ssize(earlier) - 1)];
    if (element_count(Draw::shape_of(x)) > 20'000 || size_of(x, 1) > 200) x = convolve(net, x, 12, 1, 2);
    if (net.chance(3)) {
      x = convolve(net, x, net.chance() ? size_of(x, 1) : net.pick({8, 16, 40}), net.pick({1, 3}));
    } else {
      x = net.pick({random_convolution, random_pool, random_pool, random_response_norm, random_movement,
                    random_movement, random_activation, random_arithmetic, random_deconvolution})(net, x);
    }
    if (net.chance(10)) x = net(ops::Multiply, {x, net(ops::Sigmoid, {random_reduction(net, x)})});
    x = random_join(net, x, earlier[net.between(0, std::ssize(earlier) - 1)]);
    if (net.chance(3)) x = random_activation(net, x);
    if (net.chance(8)) net.output(net.chance() ? x : earlier[net.between(0, std::ssize(earlier) - 1)]);
  }
  if (element_count(Draw::shape_of(x)) > 8000 || net.chance()) return x;
  return fully_connected(net, random_activation(net, fully_connected(net, x, 70)), 260);
}

}  // namespace tercet::test::overlay
