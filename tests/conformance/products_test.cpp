// Convolutions, pools, matrix products and attention, alone and in the chains that networks make of them.
#include <hwy/targets.h>

#include <algorithm>
#include <cmath>

#include "tests/conformance/conformance.hpp"

namespace tercet::test {
namespace {

struct Geometry {
  Ints kernel, strides, dilations, pads_begin, pads_end;

  static Geometry square(std::int64_t size, std::int64_t stride) {
    return {{size, size}, {stride, stride}, {1, 1}, {size / 2, size / 2}, {size / 2, size / 2}};
  }

  static Geometry any(Draw& net, std::size_t axes) {
    return {net.list(axes, 1, 3), net.list(axes, 1, 3), net.list(axes, 1, 2), net.list(axes, 0, 2),
            net.list(axes, 0, 2)};
  }

  Attributes attributes(bool dilated = true) const {
    Attributes result{{"strides", strides}, {"pads_begin", pads_begin}, {"pads_end", pads_end}};
    if (dilated) result.set("dilations", dilations);
    return result;
  }
};

Value image(Draw& net, std::int64_t channels, const Geometry& geometry, std::int64_t most_extra) {
  Shape shape{net.between(1, 2), channels};
  for (std::size_t axis = 0; axis < geometry.kernel.size(); ++axis) {
    shape.push_back((geometry.kernel[axis] - 1) * geometry.dilations[axis] + 1 + net.between(0, most_extra));
  }
  return net.operand(shape);
}

Value convolve(Draw& net, Value x, std::int64_t groups, std::int64_t outputs_each, const Geometry& geometry,
               bool constant = true) {
  Shape shape{outputs_each, x.shape()[1].value() / groups};
  shape.insert(shape.end(), geometry.kernel.begin(), geometry.kernel.end());
  const double bound = 2 / std::sqrt(static_cast<double>(element_count(std::span(shape).subspan(1))));
  if (groups > 1) shape.insert(shape.begin(), groups);
  const Value weights = constant ? net.constant(net.data(shape, -bound, bound)) : net.operand(shape, -bound, bound);
  return net(groups > 1 ? ops::GroupConvolution : ops::Convolution, {x, weights}, geometry.attributes());
}

Value pool(Draw& net, Value x, const Geometry& geometry) {
  const bool largest = net.chance();
  Attributes attributes = geometry.attributes(largest);
  attributes.set("kernel", geometry.kernel);
  attributes.set("rounding_type", net.pick({"floor", "ceil", "ceil_torch"}));
  if (!largest) attributes.set("exclude-pad", net.chance());
  return net(largest ? ops::MaxPool : ops::AvgPool, {x}, attributes);
}

TEST(Conformance, Convolution) {
  check_conformance(120, {"direct_convolution", "onednn_convolution", "pad", "pack"}, {16, {"gemm", "tensor", "pack"}},
                    [](Draw& net) {
                      const Geometry geometry = Geometry::any(net, net.pick({1, 2, 2, 2, 3}));
                      const auto groups = net.pick<std::int64_t>({1, 1, 2, 3});
                      const Value x =
                          image(net, groups * net.pick({1, 3, 8, 17}), geometry, geometry.kernel.size() == 3 ? 3 : 12);
                      return net.with_links(convolve(net, x, groups, net.width(), geometry, !net.chance(5)));
                    });
}

/// Padding that is written out in full would take terabytes.
TEST(Conformance, WindowsFarLargerThanTheirInput) {
  check_conformance(40, {"direct_convolution", "max_pool"}, {12, {"gemm", "max_pool"}}, [](Draw& net) {
    Geometry geometry = Geometry::any(net, net.pick({1, 2, 2, 3}));
    const Value x = image(net, net.pick({3, 17}), geometry, 4);
    const bool pools = net.chance(5);
    const auto far = net.pick<std::int64_t>({300, 1'000'000'000});
    for (std::size_t axis = 0; axis < geometry.kernel.size(); ++axis) {
      if (net.chance(4)) continue;
      geometry.pads_begin[axis] += far;
      geometry.pads_end[axis] += far;
      if (pools) {
        geometry.kernel[axis] = 2 * far;
        geometry.dilations[axis] = 1;
      } else if (net.chance()) {
        geometry.strides[axis] = far;
      } else {
        geometry.kernel[axis] = 3;
        geometry.dilations[axis] = far - 1;
      }
    }
    if (!pools) return net.with_links(convolve(net, x, 1, net.width(), geometry));
    Attributes attributes = geometry.attributes();
    attributes.set("kernel", geometry.kernel);
    return net(ops::MaxPool, {x}, attributes);
  });
}

TEST(Conformance, WinogradConvolution) {
  check_conformance(50, {"winograd_2x2", "winograd_4x4"}, {6, {"winograd_input"}, {"winograd+gemm_64x32x2"}},
                    [](Draw& net) {
                      Geometry geometry = Geometry::square(net.pick({3, 3, 5}), 1);
                      geometry.pads_begin = net.list(2, 0, 3);
                      geometry.pads_end = net.list(2, 0, 3);
                      return net.with_links(convolve(net, image(net, net.pick({16, 21, 40, 72}), geometry, 17), 1,
                                                     net.pick({16, 35, 64, 100}), geometry));
                    });
}

TEST(Conformance, WinogradOnPhasesAndGroups) {
  check_conformance(40, {"winograd_3x3", "winograd_4x4"}, [](Draw& net) {
    if (net.chance()) {
      const auto [size, stride] = net.pick<std::pair<int, int>>({{7, 2}, {7, 2}, {6, 2}, {8, 2}, {11, 4}});
      Geometry geometry = Geometry::square(size, stride);
      geometry.pads_begin = net.list(2, 0, 5);
      return net.with_links(convolve(net, image(net, net.pick({3, 4}), geometry, 50), 1, net.pick({48, 70}), geometry));
    }
    Geometry geometry = Geometry::square(3, 1);
    geometry.dilations.assign(2, net.between(1, 3));
    geometry.pads_begin = net.list(2, 0, 4);
    const std::int64_t groups = net.between(1, 2);
    return net.with_links(
        convolve(net, image(net, groups * net.pick({24, 50}), geometry, 22), groups, net.pick({32, 40}), geometry));
  });
}

/// Some have a NaN, which may reach only the windows that hold it.
TEST(Conformance, WinogradOnVolumes) {
  check_conformance(30, {"winograd_4x4"}, [](Draw& net) {
    Geometry geometry = Geometry::any(net, 3);
    const auto side = net.pick<std::int64_t>({3, 3, 5});
    const auto dilation = net.pick<std::int64_t>({1, 1, 2});
    geometry.kernel = {geometry.kernel[0], side, side};
    geometry.strides = {geometry.strides[0], 1, 1};
    geometry.dilations = {geometry.dilations[0], dilation, dilation};
    const auto groups = net.pick<std::int64_t>({1, 1, 1, 2});
    const Tensor x = net.data({net.between(1, 2), groups * net.pick({9, 16, 21, 50}), net.between(5, 6),
                               net.between(9, 14), net.between(9, 14)});
    if (net.chance(3)) x.data<float>()[net.between(0, std::ssize(x.data<float>()) - 1)] = NAN;
    return net.with_links(convolve(net, net.input(x), groups, net.pick({16, 35}), geometry));
  });
}

/// Tall enough for several bands, whose tiles start wherever a thread's share does.
TEST(Conformance, WinogradInPipelines) {
  check_conformance(8, {"winograd_4x4", "max_pool"}, [](Draw& net) {
    Value x = net.operand({net.between(1, 2), 3, net.between(50, 70), net.between(60, 70)});
    x = net(ops::Relu, {convolve(net, x, 1, 32, Geometry::square(1, 1))});
    x = net.with_links(convolve(net, x, 1, 32, Geometry::square(3, 1)));
    if (net.chance()) x = convolve(net, x, 1, 32, Geometry::square(3, 1));
    return net.chance(4) ? x : pool(net, x, Geometry::square(net.pick({2, 3}), 2));
  });
}

TEST(Conformance, WindowsLargelyInThePadding) {
  check_conformance(20, {"tap_convolution"}, [](Draw& net) {
    const Ints dilations = net.list(2, 1, 9);
    const Geometry geometry{{3, 3}, net.list(2, 1, 2), dilations, dilations, dilations};
    const Value x = net.operand({net.between(1, 2), net.chance(10) ? 1030 : 70, net.between(1, 7), net.between(1, 12)});
    return net.with_links(convolve(net, x, 1, net.pick({20, 70, 200}), geometry));
  });
}

/// Lines are long enough for several blocks, and channels deep enough for two.
TEST(Conformance, FewOutputs) {
  check_conformance(80, {"overlap_convolution", "pack"}, [](Draw& net) {
    Geometry geometry = Geometry::any(net, net.pick({1, 1, 2, 2, 3}));
    const bool is_signal = geometry.kernel.size() == 1;
    const bool transposed = net.chance();
    geometry.kernel.back() = net.pick({2, 3, 7, is_signal ? 40 : 4});
    geometry.strides.back() = transposed ? net.between(1, 9) : 1;
    const std::int64_t channels = is_signal && net.chance(8) ? 1100 : net.pick({5, 32, 45});
    const Value x = image(net, channels, geometry, is_signal && channels < 100 ? 700 : 4);
    if (!transposed) return net.with_links(convolve(net, x, 1, net.between(1, 3), geometry));
    Shape shape{channels, net.between(1, 3)};
    shape.insert(shape.end(), geometry.kernel.begin(), geometry.kernel.end());
    for (std::size_t axis = 0; axis < geometry.kernel.size(); ++axis) {
      geometry.pads_begin[axis] = net.between(0, geometry.kernel[axis] - 1);
      geometry.pads_end[axis] = net.between(0, geometry.kernel[axis] - 1);
    }
    Attributes attributes = geometry.attributes();
    attributes.set("output_padding", net.list(geometry.kernel.size(), 0, 1));
    const Value weights = net.chance(4) ? net.operand(shape, -0.1, 0.1) : net.constant(net.data(shape, -0.1, 0.1));
    return net.with_links(net(ops::ConvolutionBackpropData, {x, weights}, attributes));
  });
}

TEST(Conformance, NarrowGroups) {
  check_conformance(40, {"narrow_groups"}, [](Draw& net) {
    Geometry geometry = Geometry::any(net, net.pick({1, 2, 2, 2}));
    geometry.kernel.back() = net.pick({3, 3, 2, 9});
    const auto size = net.pick<std::int64_t>({2, 4, 8});
    const std::int64_t groups = net.between(2, 11);
    return net.with_links(convolve(net, image(net, groups * size, geometry, 20), groups, size, geometry));
  });
}

TEST(Conformance, DeepConvolutionOnASmallMap) {
  const bool has_32_registers = (hwy::SupportedTargets() & HWY_AVX3) != 0;
  check_conformance(20, {has_32_registers ? "winograd_4x4_raw" : "winograd_2x2"}, [](Draw& net) {
    const Value x = net.operand(net.pick<Shape>({{1, 100, 7, 7}, {1, 130, 8, 6}, {1, 96, 4, 12}, {2, 128, 8, 4}}));
    return net.with_links(convolve(net, x, 1, net.pick({96, 130}), Geometry::square(3, 1)));
  });
}

TEST(Conformance, DepthwiseConvolution) {
  check_conformance(120, {"depthwise", "depthwise_taps"}, {12, {"depthwise_taps"}}, [](Draw& net) {
    Geometry geometry = Geometry::any(net, net.pick({1, 2, 2, 2, 2, 3}));
    if (geometry.kernel.size() == 2) geometry.kernel[1] = net.pick({2, 3, 3, 5, 7});
    geometry.strides.back() = net.pick({1, 1, 2});
    const std::int64_t channels = 1 + net.width();
    return net.with_links(
        convolve(net, image(net, channels, geometry, geometry.kernel.size() == 3 ? 3 : 22), channels, 1, geometry));
  });
}

TEST(Conformance, WideAndMultipliedDepthwiseConvolution) {
  check_conformance(60, {"depthwise", "pack"}, [](Draw& net) {
    Geometry geometry = Geometry::any(net, net.pick({1, 2}));
    geometry.kernel.back() = net.pick({1, 3, 4, 7, 9, 14, 31});
    geometry.strides.back() = net.pick({1, 1, 2});
    geometry.pads_begin.back() = net.between(0, geometry.kernel.back());
    const std::int64_t channels = 1 + net.width();
    return net.with_links(
        convolve(net, image(net, channels, geometry, 30), channels, net.between(1, 3), geometry, !net.chance(4)));
  });
}

TEST(Conformance, SquareDepthwiseConvolution) {
  check_conformance(12, {"depthwise"}, {6, {"depthwise"}}, [](Draw& net) {
    Geometry geometry = Geometry::square(net.seed() % 3 == 2 ? net.pick({5, 7}) : 3, 1 + net.seed() % 2);
    geometry.pads_begin = net.list(2, 0, 3);
    const std::int64_t channels = 1 + net.width();
    const Value y = convolve(net, image(net, channels, geometry, 13), channels, 1, geometry);
    if (net.seed() % 3 != 0) return net.with_links(y);
    return net(ops::GroupConvolutionBackpropData, {y, net.weights({channels, 1, 1, 4, 4})},
               Geometry::square(3, 2).attributes());
  });
}

/// Every tile of the GPU, whole and with a split sum, on more than one tile's rows and columns.
TEST(Conformance, Tiles) {
  const GpuShare gpu{9,
                     {"add_parts"},
                     {"gemm_128x128", "gemm_128x64/2", "gemm_128x32", "gemm_64x64/3", "gemm_64x64x2", "vector_product",
                      "gemm_32x32x4/2", "gemm_16x16x8", "gemm_64x16"},
                     {"tensor_128x128", "tensor_128x64", "tensor_128x32/2", "tensor_64x64", "gemm_64x64",
                      "gemm_32x32x4", "tensor_32x32x4", "tensor_16x16x8/2", "tensor_64x16"}};
  check_conformance(0, {}, gpu, [](Draw& net) {
    const Value x = net.operand({1, net.pick({24, 35}), 11, net.seed() == 5 ? 2 : 13});
    return net.with_links(
        convolve(net, x, 1, net.seed() == 0 ? net.pick({132, 136}) : net.pick({67, 72}), Geometry::square(3, 1)));
  });
}

/// The GPU generates code for links that are not the common ones, here in the producers that finish several at once.
TEST(Conformance, UncommonLinks) {
  check_conformance(6, {}, {2, {"gemm"}}, [](Draw& net) {
    const Value y = convolve(net, net.operand({2, 8, 9, 7}), 1, 24, Geometry::square(1, 1));
    const Shape shape = Draw::shape_of(y);
    const Value gated = net(ops::Subtract, {net.broadcasting(shape), net(ops::Swish, {y})});
    return net(ops::Select, {net.broadcasting(shape, boolean), net.broadcasting(shape), gated});
  });
}

TEST(Conformance, TransposedConvolution) {
  check_conformance(40, {"onednn_deconvolution"}, {16, {"overlap"}}, [](Draw& net) {
    Geometry geometry = Geometry::any(net, net.pick({1, 2, 2, 3}));
    geometry.pads_begin = geometry.pads_end = net.list(geometry.kernel.size(), 0, 0);
    for (std::size_t axis = 0; axis < geometry.kernel.size(); ++axis) {
      (net.chance() ? geometry.pads_begin : geometry.pads_end)[axis] = net.between(0, geometry.kernel[axis] - 1);
    }
    const auto groups = net.pick<std::int64_t>({1, 1, 3});
    Shape shape{net.pick({1, 4, 18}), net.pick({1, 5, 16})};
    const Value x = image(net, groups * shape[0], geometry, 4);
    shape.insert(shape.end(), geometry.kernel.begin(), geometry.kernel.end());
    if (groups > 1) shape.insert(shape.begin(), groups);
    return net.with_links(net(groups > 1 ? ops::GroupConvolutionBackpropData : ops::ConvolutionBackpropData,
                              {x, net.weights(shape)}, geometry.attributes()));
  });
}

TEST(Conformance, Pooling) {
  check_conformance(100, {"max_pool", "average_pool"}, {24, {"max_pool", "average_pool"}}, [](Draw& net) {
    Geometry geometry = Geometry::any(net, net.pick({1, 2, 2, 3}));
    for (std::size_t axis = 0; axis < geometry.kernel.size(); ++axis) {
      geometry.pads_begin[axis] = net.between(0, geometry.kernel[axis] - 1);
      geometry.pads_end[axis] = net.between(0, geometry.kernel[axis] - 1);
    }
    return pool(net, image(net, net.width(), geometry, 7), geometry);
  });
}

TEST(Conformance, IndicesOfMaxima) {
  check_conformance(80, {"max_pool"}, [](Draw& net) {
    const Geometry geometry = Geometry::any(net, net.pick({1, 2, 2, 3}));
    // Rounding makes ties, and the root makes NaNs.
    const Value x = net.with(ops::Multiply, net.with(ops::Add, image(net, net.width(), geometry, 7), 0.9), 4);
    Attributes attributes = geometry.attributes();
    attributes.set("kernel", geometry.kernel);
    attributes.set("axis", net.between(0, 2));
    const Node& pool =
        net.builder().node(ops::MaxPool, {net(ops::Floor, {net.chance() ? x : net(ops::Sqrt, {x})})}, attributes);
    if (net.chance()) net.output(net.with_links(pool.output()));
    return pool.output(1);
  });
}

TEST(Conformance, MatMul) {
  check_conformance(150, {"gemm", "pack"}, {32, {"gemm", "tensor", "pack"}}, [](Draw& net) {
    const auto depth = net.pick<std::int64_t>({0, 1, 5, 16, 40, 130, 1100});
    const Shape batch = net.list(net.between(0, 2), 1, 3);
    const auto operand_shape = [&](std::int64_t outer, bool depth_last) {
      if (net.chance(8)) return Shape{depth};
      Shape shape(batch.begin() + net.between(0, std::ssize(batch)), batch.end());
      for (std::int64_t& size : shape) size = net.chance(4) ? 1 : size;
      shape.insert(shape.end(), {depth_last ? outer : depth, depth_last ? depth : outer});
      return shape;
    };
    const bool transpose_a = net.chance(4);
    const bool transpose_b = net.chance();
    // Terms of one sign keep a single sum from cancelling, which would magnify its relative error.
    const Value a = net.operand(operand_shape(net.chance(8) ? 300 : net.width(), !transpose_a), 0, 0.3);
    const Shape b_shape = operand_shape(net.width(), transpose_b);
    const Value b = net.chance() ? net.constant(net.data(b_shape, 0, 0.3)) : net.operand(b_shape, 0, 0.3);
    return net.with_links(net(ops::MatMul, {a, b}, {{"transpose_a", transpose_a}, {"transpose_b", transpose_b}}));
  });
}

TEST(Conformance, VectorTimesLargeWeights) {
  check_conformance(8, {"vector_product"},
                    {4, {"vector_product"}, {"vector_product", "vector_product/2"}, {"vector_product"}}, [](Draw& net) {
                      const auto columns = net.pick<std::int64_t>({130, 1000, 2500});
                      const std::int64_t depth = 270'000 / columns;
                      const Tensor weights = net.data({columns, depth});
                      // Zero times infinity is NaN, so it may not be left out.
                      if (net.chance())
                        std::ranges::fill(weights.data<float>().first(depth), static_cast<float>(infinity));
                      const Value x = net(ops::Relu, {net.operand({1, depth})});
                      return net.with_links(net(ops::MatMul, {x, net.constant(weights)}, {{"transpose_b", true}}));
                    });
}

TEST(Conformance, VectorTimesFewColumns) {
  check_conformance(20, {"column_dots"}, [](Draw& net) {
    const std::int64_t columns = net.between(1, 32);
    const std::int64_t depth = net.between(128, 300);
    const bool transposed = net.chance();
    const Shape shape = net.chance(5) ? Shape{depth} : transposed ? Shape{columns, depth} : Shape{depth, columns};
    const Value x = net.operand(net.chance() ? Shape{1, depth} : Shape{depth}, 0, 0.3);
    return net.with_links(net(ops::MatMul, {x, net.constant(net.data(shape, 0, 0.3))}, {{"transpose_b", transposed}}));
  });
}

TEST(Conformance, Attention) {
  check_conformance(60, {"attention"}, {16, {"attention"}}, [](Draw& net) {
    const Shape batch = net.list(net.between(1, 2), 1, 3);
    const auto with_batch = [&](std::int64_t rows, std::int64_t columns) {
      Shape shape = batch;
      shape.insert(shape.end(), {rows, columns});
      return shape;
    };
    const std::int64_t queries = net.width();
    const std::int64_t keys = net.chance(12) ? 1100 : net.width();
    const auto depth = net.pick<std::int64_t>({1, 8, 20, 64});
    Value mask = net.chance(3) ? net.scalar(0) : net.broadcasting(with_batch(queries, keys));
    if (mask.rank() > 0 && net.chance()) {
      mask = net(ops::Select, {net.operand(Draw::shape_of(mask), 0, 1, boolean), mask, net.scalar(-infinity)});
    }
    std::vector inputs{net.operand(with_batch(queries, depth)), net.operand(with_batch(keys, depth)),
                       net.operand(with_batch(keys, net.width()), 0, 1), mask, net.scalar(0.7)};
    if (net.chance(3)) inputs.push_back(net(ops::Relu, {net.broadcasting(with_batch(queries, keys))}));
    return net(ops::ScaledDotProductAttention, inputs, {{"causal", net.chance(4)}, {"nan_as_zero", net.chance()}});
  });
}

/// Layers that follow each other may run band by band, write into a Concat, and share memory.
TEST(Conformance, ChainsOfImageLayers) {
  check_conformance(100, {"depthwise", "max_pool", "normalize"}, {3, {"gemm"}}, [](Draw& net) {
    Value x = net.operand({net.between(1, 2), net.pick({3, 16}), net.between(12, 44), net.between(12, 44)});
    std::vector<Value> earlier;
    for (std::int64_t layers = net.between(3, 9); layers > 0; --layers) {
      earlier.push_back(x);
      const std::int64_t channels = x.shape()[1].value();
      const Value skip = earlier[net.between(0, std::ssize(earlier) - 1)];
      const bool same_image = skip.shape()[2] == x.shape()[2] && skip.shape()[3] == x.shape()[3];
      const Geometry window = Geometry::square(net.pick({3, 3, 5}), net.pick({1, 1, 1, 2}));
      switch (net.between(0, 7)) {
        case 0: x = convolve(net, x, channels, 1, window); break;
        case 1: x = convolve(net, x, 1, net.pick({8, 16}), Geometry::square(3, net.pick({1, 2}))); break;
        case 2: x = net.window(ops::MaxPool, {x}, 1, {{"kernel", Ints{3, 3}}, {"strides", window.strides}}); break;
        case 3: x = same_image ? net.builder().concat({skip, x}, 1) : net(ops::Tanh, {x}); break;
        case 4:
          x = net(ops::MVN, {x, net.integers({1})},
                  {{"eps", 0.1}, {"normalize_variance", true}, {"eps_mode", "inside_sqrt"}});
          break;
        default: x = convolve(net, x, 1, net.pick({16, 24, 96}), Geometry::square(1, 1));
      }
      if (skip.shape() == x.shape() && net.chance()) x = net(ops::Add, {x, skip});
      if (x.shape()[1] == channels && net.chance(4)) {
        // An operand that lies in the layer's own input, but outside the band at hand.
        x = net(ops::Add, {x, net.builder().slice(net.builder().slice(earlier.back(), 2, 0, 1), 3, 0, 1)});
      }
      if (net.chance(3)) x = net.with_links(x);
      if (net.chance(12)) net.output(x);
    }
    return x;
  });
}

/// A layer on images, which reads `x` and perhaps any earlier value, `x` itself among them.
Value tangle(Draw& net, Value x, const std::vector<Value>& earlier) {
  const Shape shape = Draw::shape_of(x);
  const auto axis = net.pick<std::int64_t>({0, 1, 1, 1, 2, 3});
  const auto partner = [&](std::int64_t free_axis) {
    std::vector<Value> fitting = earlier;
    std::erase_if(fitting, [&](Value other) {
      Shape sizes = Draw::shape_of(other);
      if (free_axis >= 0) sizes[free_axis] = shape[free_axis];
      return sizes != shape;
    });
    return fitting[net.between(0, std::ssize(fitting) - 1)];
  };
  const bool may_grow = element_count(shape) < 20'000 && std::ranges::max(shape) < 100;
  const bool has_picture = shape[2] > 0 && shape[3] > 0;
  Geometry window = Geometry::square(net.pick({1, 3, 3}), net.pick({1, 1, 1, 2}));
  if (!has_picture || (may_grow && net.chance(8))) {
    window.pads_begin = net.list(2, 2, 9);
    window.pads_end = net.list(2, 1, 9);
  }
  switch (net.between(0, may_grow ? 13 : 9)) {
    case 0: return shape[1] > 0 ? convolve(net, x, shape[1], 1, window) : x;
    case 1:
    case 2: return shape[1] > 0 ? convolve(net, x, 1, net.pick({4, 16, 16}), window) : x;
    case 3: return has_picture ? pool(net, x, Geometry::square(3, 1)) : x;
    case 4: return net(*net.pick({&ops::Add, &ops::Maximum}), {x, partner(-1)});
    case 5: return net(ops::Tanh, {net(ops::Multiply, {partner(-1), x})});
    case 6: return net.transpose(x, net.permutation(4));
    case 7: return net.builder().slice(x, axis, net.between(0, shape[axis]), net.chance(5) ? 0 : shape[axis]);
    case 8: return net(ops::Softmax, {x}, {{"axis", axis}});
    case 9:
      return net(ops::MatMul, {net(ops::MatMul, {net.with(ops::Multiply, x, 0.1), x}, {{"transpose_b", true}}),
                               net(ops::Tanh, {partner(3)})});
    case 10:
      return net(ops::Pad, {x, net.integers(net.list(4, 0, 1)), net.integers(net.list(4, 0, 1)), net.scalar(0)},
                 {{"pad_mode", "constant"}});
    case 11: return net.builder().concat({partner(axis), x, partner(axis)}, axis);
    default: return net.builder().concat({x, partner(axis)}, axis);
  }
}

/// Values are read twice, nested in Concats, given as outputs on the way, and left with no elements.
TEST(Conformance, TangledGraphs) {
  check_conformance(
      150, {"concat", "view", "gemm", "direct_convolution"}, {12, {"concat", "view", "gemm"}},
      [](Draw& net) {
        const Shape shape{net.between(1, 2), net.pick({3, 16}), net.between(1, 20), net.between(1, 20)};
        std::vector<Value> values{net.constant(net.data(shape)), net.operand(shape)};
        for (std::int64_t layers = net.between(4, 14); layers > 0; --layers) {
          const Value x = net.chance(4) ? values[net.between(0, std::ssize(values) - 1)] : values.back();
          values.push_back(tangle(net, x, values));
          if (net.chance(5)) values.push_back(net.with_links(values.back()));
          if (net.chance(4)) net.output(values[net.between(0, std::ssize(values) - 1)]);
        }
        net.output(values.back());
        EXPECT_TRUE(computes_the_same(optimize(net.graph), net, 1e-4)) << ops_of(net.graph);
        return values.back();
      },
      1e-4);
}

}  // namespace
}  // namespace tercet::test
