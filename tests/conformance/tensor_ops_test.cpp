// Elementwise ops, ops along axes, data movement, indexing and resampling.
#include <algorithm>
#include <cmath>
#include <utility>

#include "tercet/plugin/axes.hpp"
#include "tests/conformance/conformance.hpp"

namespace tercet::test {
namespace {

Value any_operand(Draw& net, std::int64_t least_rank = 1, ElementType type = f32) {
  return net.operand(net.shape(net.between(least_rank, 4)), type == f32 ? -3 : -50, type == f32 ? 3 : 50, type);
}

Value any_type_operand(Draw& net) { return any_operand(net, 1, net.pick({f32, f32, i64, u8, boolean})); }

Ints some_axes(Draw& net, Value x) {
  Ints axes = net.permutation(x.rank());
  axes.resize(net.between(1, x.rank()));
  return axes;
}

Value apply_unary(Draw& net, Value x) {
  using namespace ops;
  const Op& op = *net.pick({&Abs,      &Ceiling, &Cos,  &Erf,  &Exp,     &Floor, &Log,    &Negative, &Sign,
                            &Sin,      &Sqrt,    &Tanh, &Relu, &Sigmoid, &Swish, &HSwish, &HSigmoid, &Mish,
                            &SoftPlus, &Gelu,    &Gelu, &Elu,  &Round,   &Clamp, &Atan});
  if (&op == &Clamp) return net.clamp(x, -1, 2);
  if (&op == &Elu) return net(op, {x}, {{"alpha", 0.7}});
  return &op == &Gelu ? net(op, {x}, {{"approximation_mode", net.pick({"erf", "tanh"})}}) : net(op, {x});
}

TEST(Conformance, Functions) {
  check_conformance(
      150, {"pointwise"}, {24, {"elementwise"}}, [](Draw& net) { return apply_unary(net, any_operand(net, 0)); }, 5e-6);
}

/// One element to an output, so that each is held to the tolerance.
TEST(Conformance, FunctionsOfExtremeValues) {
  check_conformance(
      150, {"pointwise"}, {12, {"elementwise"}},
      [](Draw& net) {
        const auto huge = static_cast<float>(infinity);
        const Value y =
            apply_unary(net, net.input(tensor({10}, {NAN, huge, 3e38F, 1e4F, 88, 20, 1e-20F, 0, -1e-3F, -0.5F})));
        for (std::int64_t place = 0; place < 10; ++place) net.output(net.builder().slice(y, 0, place, place + 1));
        return net.with(ops::Add, apply_unary(net, net.input(tensor({4}, {-20, -100, -1e4F, -3e38F}))), 1);
      },
      5e-6);
}

/// The CPU leaves some of these to the reference kernels. Chains of them keep the GPU's programs few.
TEST(Conformance, RareFunctions) {
  check_conformance(0, {}, {1, {"elementwise", "reduce"}}, [](Draw& net) {
    using namespace ops;
    Value x = net.operand({7, 9}, -0.6, 0.6);
    for (const Op* op : {&Asin, &Atanh, &Sinh, &Atan, &Tan, &SoftSign, &Acos, &Cosh, &Acosh, &Asinh}) x = net(*op, {x});
    net.output(net(Round, {net.input(tensor({4}, {-2.5F, 0.5F, 1.5F, 0.49F}))}, {{"mode", "half_away_from_zero"}}));
    const auto bits = [&] { return net.operand({7, 9}, -100, 100, i16); };
    net.output(
        net(BitwiseXor,
            {net(BitwiseOr, {net(BitwiseAnd, {net(BitwiseNot, {net(Relu, {bits()})}), bits()}), bits()}), bits()}));
    return net(ReduceProd, {x, net.integers({1})});
  });
}

/// Inside and outside their domains.
TEST(Conformance, InverseAndHyperbolicFunctions) {
  check_conformance(
      100, {"pointwise"},
      [](Draw& net) {
        using namespace ops;
        const double size = net.pick({1e-3, 1.0, 3.0, 100.0, 1e30});
        const Op& op = *net.pick({&Acos, &Acosh, &Asin, &Asinh, &Atanh, &Cosh, &Sinh, &SoftSign, &Tan});
        return net(op, {net.operand(net.shape(net.between(0, 3)), -size, size)});
      },
      1e-5);
}

TEST(Conformance, Arithmetic) {
  check_conformance(150, {"pointwise"}, {8, {"elementwise"}}, [](Draw& net) {
    using namespace ops;
    const Shape shape = net.shape(net.between(0, 4));
    const Op& op = *net.pick({&Add, &Subtract, &Multiply, &Divide, &Maximum, &Minimum, &Power});
    const Value x = net(op, {net.broadcasting(shape), net.operand(shape, 0.5, 2)});
    return net.with_links(net.chance(4) ? net(PRelu, {net.with(Subtract, x, 1), net.scalar(0.2)}) : x);
  });
}

TEST(Conformance, IntegersAndMasks) {
  check_conformance(200, {"elementwise"}, {5, {"elementwise"}}, [](Draw& net) {
    using namespace ops;
    const ElementType type = net.pick({f32, i32, i64});
    const Value x = any_operand(net, 0, type);
    const Shape shape = Draw::shape_of(x);
    Value mask = net(*net.pick({&Equal, &NotEqual, &Less, &LessEqual, &Greater, &GreaterEqual}),
                     {x, net.broadcasting(shape, type)});
    mask = net(*net.pick({&LogicalAnd, &LogicalOr, &LogicalXor, &Equal}),
               {net(LogicalNot, {mask}), net.broadcasting(shape, boolean)});
    Value y = net(*net.pick({&Add, &Subtract, &Multiply, &Divide, &Mod, &FloorMod, &Maximum, &Minimum}),
                  {x, net.broadcasting(shape, type)});
    y = net.chance(4) ? net.clamp(y, -3.5, 7.5) : net(*net.pick({&Abs, &Sign, &Negative}), {y});
    net.output(net.builder().convert(
        x, type == f32 ? net.pick({u8, i8, i32, i64, f16, bf16, boolean}) : net.pick({f32, i32, i64, boolean})));
    if (type == f32) net.output(net.builder().convert(net.builder().convert(x, f16), f32));
    return net(Select, {mask, y, net.broadcasting(shape, type)});
  });
}

TEST(Conformance, MasksOfLongRows) {
  check_conformance(30, {"elementwise"}, [](Draw& net) {
    const ElementType type = net.pick({f32, i64});
    const auto shape = net.pick<Shape>({{3, 1025}, {2, 3, 5000}, {700, 3}, {5, 9, 512}});
    const Value x = net.operand(shape, -9, 9, type);
    const Value mask = net(ops::Less, {net.broadcasting(shape, type), net.broadcasting(shape, type)});
    return net.builder().concat({net(ops::Select, {mask, x, net.broadcasting(shape, type)}), x}, std::ssize(shape) - 1);
  });
}

TEST(Conformance, TestsForInfinities) {
  check_conformance(12, {"elementwise"}, {2, {"elementwise"}}, [](Draw& net) {
    const Value x = net.with(ops::Divide, net.input(tensor({5}, {NAN, -1e38F, 1e38F, -1, 0})), 1e-9);
    const bool negative = net.chance();
    net.output(net(ops::IsNaN, {x}));
    return net(ops::IsInf, {x}, {{"detect_negative", negative}, {"detect_positive", !negative || net.chance()}});
  });
}

TEST(Conformance, Reductions) {
  check_conformance(150, {"reduce"}, {30, {"reduce"}}, [](Draw& net) {
    using namespace ops;
    const Value x = net.operand(
        net.chance(10) ? net.pick<Shape>({{2, 70'000}, {3, 9000, 2}}) : net.shape(net.between(1, 4)), -1, 3);
    return net(*net.pick({&ReduceSum, &ReduceMean, &ReduceMax, &ReduceMin, &ReduceL1, &ReduceL2}),
               {x, net.integers(some_axes(net, x))}, {{"keep_dims", net.chance()}});
  });
}

TEST(Conformance, ReductionsOfIntegersAndMasks) {
  check_conformance(60, {"reduce"}, {5, {"reduce"}}, [](Draw& net) {
    using namespace ops;
    Value x = any_operand(net, 1, net.pick({i32, i64}));
    const Op& op = *net.pick({&ReduceSum, &ReduceMax, &ReduceMin, &ReduceLogicalAnd, &ReduceLogicalOr});
    if (&op == &ReduceLogicalAnd || &op == &ReduceLogicalOr) {
      x = net(Less, {x, net.builder().scalar(x.type(), &op == &ReduceLogicalAnd ? 45 : -45)});
    }
    return net(op, {x, net.integers(some_axes(net, x))}, {{"keep_dims", net.chance()}});
  });
}

TEST(Conformance, ProductsAlongAxes) {
  check_conformance(60, {"reduce"}, [](Draw& net) {
    const ElementType type = net.pick({f32, i32, i64});
    const Shape shape = net.chance(5) ? Shape{2, 9, 700} : net.shape(net.between(1, 4));
    const Value x = type == f32 ? net.operand(shape, 0.9, 1.1) : net.operand(shape, 1, 4, type);
    net.output(net(ops::ReduceProd, {net.input(tensor({2, 2}, {1e30F, 1e30F, 1e-30F, 1e-29F})), net.integers({0, 1})}));
    return net(ops::ReduceProd, {x, net.integers(some_axes(net, x))}, {{"keep_dims", net.chance()}});
  });
}

TEST(Conformance, Normalizations) {
  check_conformance(
      150, {"softmax", "normalize", "local_response"}, {40, {"softmax", "normalize", "local_response"}}, [](Draw& net) {
        const Value x = any_operand(net);
        const Ints axes = some_axes(net, x);
        if (net.chance(3))
          return net(*net.pick({&ops::Softmax, &ops::LogSoftmax}), {net.with(ops::Multiply, x, net.pick({1, 300}))},
                     {{"axis", axes[0]}});
        if (net.chance()) {
          return net(ops::LRN, {x, net.integers({axes[0]})},
                     {{"alpha", 0.5}, {"beta", net.pick({0.75, 0.6})}, {"bias", 2.0}, {"size", net.between(1, 6)}});
        }
        return net.with_links(net(ops::MVN, {x, net.integers(axes)},
                                  {{"eps", 0.01},
                                   {"normalize_variance", net.chance()},
                                   {"eps_mode", net.pick({"inside_sqrt", "outside_sqrt"})}}));
      });
}

TEST(Conformance, NormsOverThePixelsOfChannelsLast) {
  check_conformance(30, {"normalize", "reduce", "softmax"}, [](Draw& net) {
    const Shape shape{net.between(1, 2), net.between(2, 900), net.between(1, 5), net.pick({1, 3, 8})};
    const Value x = net.transpose(net.input(net.data(shape, 3, 5)), {0, 2, 3, 1});
    if (net.chance(4)) return net(ops::Softmax, {x}, {{"axis", 2}});
    return net.with_links(net(ops::MVN, {x, net.integers({2, 3})},
                              {{"eps", 0.01}, {"normalize_variance", !net.chance(4)}, {"eps_mode", "inside_sqrt"}}));
  });
}

/// With a small epsilon, the least error in a mean would be magnified.
TEST(Conformance, NormsOfFlatInputsAreZero) {
  check_conformance(30, {"normalize", "reduce"}, {4, {"normalize"}}, [](Draw& net) {
    const double level = static_cast<double>(net.between(-900, 900)) / 101;
    const Tensor flat = net.data({2, net.between(2, 900), net.width()}, level, level);
    return net(ops::MVN, {net.input(flat), net.integers({net.between(1, 2)})},
               {{"eps", 1e-12}, {"normalize_variance", !net.chance(4)}, {"eps_mode", "inside_sqrt"}});
  });
}

TEST(Conformance, Scans) {
  check_conformance(80, {"cumulative_sum", "top_k"}, {14, {"cumulative_sum", "top_k"}}, [](Draw& net) {
    const Value x = any_operand(net, 1, net.pick({f32, f32, i32, i64}));
    const std::int64_t axis = net.between(0, x.rank() - 1);
    if (net.chance(3)) {
      return net(ops::CumSum, {x, net.builder().integer(axis)},
                 {{"exclusive", net.chance()}, {"reverse", net.chance()}});
    }
    // Rounding makes ties, and the root makes NaNs.
    const Value values = x.type() != f32 ? x : net(ops::Floor, {net.chance() ? x : net(ops::Sqrt, {x})});
    const Node& top =
        net.builder().node(ops::TopK, {values, net.builder().integer(net.between(1, x.shape()[axis].value()))},
                           {{"axis", axis},
                            {"mode", net.pick({"max", "min"})},
                            {"sort", net.pick({"value", "index"})},
                            {"index_element_type", net.pick({i32, i64})}});
    net.output(top.output(1));
    return top.output();
  });
}

Value move_data(Draw& net, Value x) {
  const Shape shape = Draw::shape_of(x);
  const std::int64_t axis = net.between(0, x.rank() - 1);
  const bool small = element_count(shape) < 5000;
  switch (net.between(0, small ? 5 : 2)) {
    case 0: return net.transpose(x, net.permutation(x.rank()));
    case 1: return net.reshape(x, net.chance() ? Ints{shape[axis], -1} : permuted(shape, net.permutation(x.rank())));
    case 2: return net.builder().slice(x, axis, net.between(0, shape[axis] - 1), shape[axis]);
    case 3: return net(ops::Tile, {x, net.integers(net.list(x.rank(), 1, 2))});
    case 4: return net.builder().concat({x, net.operand(shape, 0, 9, x.type()), x}, axis);
    default: break;
  }
  Ints begin(x.rank());
  Ints end(x.rank());
  begin[axis] = net.between(-1, 3);
  end[net.between(0, x.rank() - 1)] = net.between(1, 3);
  const std::string mode = shape[axis] > 3 && std::ranges::min(shape) > 1
                               ? net.pick({"constant", "edge", "reflect", "symmetric"})
                               : "constant";
  if (shape[axis] == 1) begin[axis] = 1;
  return net(ops::Pad, {x, net.integers(begin), net.integers(end), net.builder().scalar(x.type(), 1)},
             {{"pad_mode", mode}});
}

TEST(Conformance, DataMovement) {
  check_conformance(
      300, {"view", "reorder", "concat", "pad"}, {100, {"view", "reorder", "concat", "pad", "gather"}},
      [](Draw& net) {
        Value x = any_type_operand(net);
        for (std::int64_t count = net.between(1, 4); count > 0; --count) {
          x = move_data(net, x);
          if (x.type() == f32 && net.chance(3)) x = net(ops::Abs, {x});
          if (net.chance(6)) net.output(x);
        }
        return x;
      },
      0);
}

TEST(Conformance, BlocksAndBroadcasts) {
  check_conformance(
      30, {"reorder"}, {10, {"reorder"}},
      [](Draw& net) {
        const Value x = net(ops::Broadcast,
                            {net.operand({1, 4 * net.width(), 2 * net.between(1, 9), 1}), net.integers({2, 1, 1, 6})});
        return net(net.chance() ? ops::DepthToSpace : ops::SpaceToDepth, {net.chance() ? x : net(ops::Abs, {x})},
                   {{"block_size", 2}, {"mode", net.pick({"blocks_first", "depth_first"})}});
      },
      0);
}

TEST(Conformance, Indexing) {
  check_conformance(
      150, {"gather", "scatter"}, {80, {"gather"}},
      [](Draw& net) {
        const Value x = any_type_operand(net);
        Shape shape = Draw::shape_of(x);
        const std::int64_t axis = net.between(0, x.rank() - 1);
        const auto indices = [&](const Shape& places, std::int64_t size) {
          const ElementType type = net.pick({i32, i64});
          const auto bound = static_cast<double>(size);
          return net.chance(4) ? net.constant(net.data(places, -bound, bound, type))
                               : net.operand(places, -bound, bound, type);
        };
        const std::int64_t batch_axes = net.between(0, axis);
        Shape places(shape.begin(), shape.begin() + batch_axes);
        if (net.chance(3)) {
          for (const std::int64_t size : net.list(net.between(0, 2), 1, 3)) places.push_back(size);
          return net(ops::Gather, {x, indices(places, shape[axis]), net.builder().integer(axis)},
                     {{"batch_dims", batch_axes}});
        }
        if (net.chance(3)) {
          const std::int64_t size = std::exchange(shape[axis], net.between(1, 4));
          for (std::int64_t& length : shape) length = net.chance(4) ? net.between(1, length) : length;
          if (net.chance()) return net(ops::GatherElements, {x, indices(shape, size)}, {{"axis", axis}});
          return net(ops::ScatterElementsUpdate,
                     {x, indices(shape, size), net.operand(shape, 0, 9, x.type()), net.builder().integer(axis)});
        }
        places.insert(places.end(), {3, axis - batch_axes + 1});
        const Value tuples = indices(places, *std::min_element(shape.begin() + batch_axes, shape.begin() + axis + 1));
        const Value picked = net(ops::GatherND, {x, tuples}, {{"batch_dims", batch_axes}});
        return batch_axes > 0
                   ? picked
                   : net(ops::ScatterNDUpdate, {x, tuples, net.operand(Draw::shape_of(picked), 0, 9, x.type())});
      },
      0);
}

TEST(Conformance, ScatteredSums) {
  check_conformance(20, {"scatter"}, [](Draw& net) {
    const Value x = any_operand(net);
    Shape shape = Draw::shape_of(x);
    const std::int64_t axis = net.between(0, x.rank() - 1);
    const auto size = static_cast<double>(std::exchange(shape[axis], net.between(0, 40)));
    return net(ops::ScatterElementsUpdate,
               {x, net.operand(shape, -size, size, i64), net.operand(shape), net.builder().integer(axis)},
               {{"reduction", "sum"}});
  });
}

TEST(Conformance, ResamplingOfBytes) {
  check_conformance(20, {"resample"}, [](Draw& net) {
    const Value x = net.builder().convert(net.operand({2, net.between(2, 4), net.between(2, 4), 3}, 0, 255, u8), f32);
    return net(ops::Interpolate, {x, net.integers(net.list(2, 2, 4)), net.integers({1, 2})}, {{"mode", "linear_onnx"}});
  });
}

TEST(Conformance, Resampling) {
  check_conformance(80, {"resample", "grid_sample", "roi_align"}, {20, {"resample", "grid_sample"}}, [](Draw& net) {
    const Value x = net.operand({2, net.width(), net.between(1, 9), net.between(1, 20)}, 0, 1);
    if (net.chance(4)) {
      return net(ops::GridSample, {x, net.operand({2, 3, 5, 2}, -1.3, 1.3)},
                 {{"align_corners", net.chance()},
                  {"mode", net.pick({"bilinear", "bicubic", "nearest"})},
                  {"padding_mode", net.pick({"zeros", "border", "reflection"})}});
    }
    if (net.chance(4)) {
      return net(ops::ROIAlign, {x, net.operand({3, 4}, 0, 12), net.operand({3}, 0, 2, net.pick({i32, i64}))},
                 {{"pooled_h", 2}, {"pooled_w", 3}, {"sampling_ratio", net.between(0, 2)}, {"spatial_scale", 0.5}});
    }
    return net(ops::Interpolate, {x, net.integers(net.list(2, 1, 24)), net.integers({2, 3})},
               {{"mode", net.pick({"nearest", "linear_onnx", "cubic"})}, {"shape_calculation_mode", "sizes"}});
  });
}

}  // namespace
}  // namespace tercet::test
