#include "model_optimizer/kaldi/components.hpp"

#include <algorithm>
#include <cmath>

#include "model_optimizer/common/along_axes.hpp"
#include "model_optimizer/common/image_layers.hpp"
#include "tercet/plugin/fail.hpp"

namespace tercet::kaldi {
namespace {

using Apply = decltype(Component::apply);

std::int64_t length_of(const Tensor& list) { return std::ssize(list.data<float>()); }

std::int64_t parts_of(std::int64_t whole, std::int64_t part) {
  if (part < 1 || whole % part != 0) fail("a dimension of {} does not divide by {}", whole, part);
  return whole / part;
}

Component affine(const Tensor& weights, const Tensor& bias, const Ints& offsets = {0}) {
  Component component{parts_of(weights.shape()[1], std::ssize(offsets)), weights.shape()[0], nullptr, {}, weights};
  for (const std::int64_t offset : offsets) component.taps.push_back({offset});
  if (bias && bias.size() > 0) component.bias = bias;
  if (component.bias && length_of(bias) != component.output_dim) {
    fail("it has {} biases for weights {}", bias.size(), to_string(weights.shape()));
  }
  return component;
}

Component same_size(std::int64_t dim, Apply apply) { return {dim, dim, std::move(apply)}; }

Component plain(const Fields& fields, const Op& op) {
  return same_size(fields.count("<Dim>"), [&op](const LayerBuilder& build, Value x) { return build(op, {x}); });
}

Component scaled(const Fields& fields, double factor) {
  return same_size(fields.count("<Dim>"),
                   [factor](const LayerBuilder& build, Value x) { return build.scale(x, factor); });
}

/// Either list may be null, and repeats if it is shorter than `dim`.
Component scale_and_offset(std::int64_t dim, const Tensor& scales, const Tensor& offsets) {
  return same_size(dim, [=](const LayerBuilder& build, Value x) {
    const auto repeated = [&](const Tensor& list) {
      return build(ops::Tile, {build.constant(list), build.integers({parts_of(dim, length_of(list))})});
    };
    if (scales) x = build.multiply(x, repeated(scales));
    return offsets ? build.add(x, repeated(offsets)) : x;
  });
}

Component scale_each(const Tensor& scales) { return scale_and_offset(length_of(scales), scales, {}); }

Component offset_each(const Fields& fields, std::string_view tag) {
  const Tensor offsets = fields.vector(tag);
  return scale_and_offset(fields.has("<Dim>") ? fields.count("<Dim>") : length_of(offsets), {}, offsets);
}

Component learned_scale_and_offset(const Fields& fields) {
  const Tensor scales = fields.vector("<Scales>").clone();
  // Kaldi keeps them away from zero.
  for (float& scale : scales.data<float>()) scale = scale >= 0 ? std::max(scale, 1e-4F) : std::min(scale, -1e-4F);
  return scale_and_offset(fields.count("<Dim>"), scales, fields.vector("<Offsets>"));
}

Component batch_normalization(const Fields& fields) {
  if (!(fields.real("<Count>") > 0)) fail("it has no statistics, so the model has not been trained");
  const Tensor offsets = fields.vector("<StatsMean>").clone();
  const Tensor scales = fields.vector("<StatsVar>").clone();
  if (scales.size() != offsets.size()) fail("it has {} means and {} variances", offsets.size(), scales.size());
  const double target = fields.real("<TargetRms>");
  const double epsilon = fields.real("<Epsilon>");
  for (std::size_t index = 0; index < scales.size(); ++index) {
    float& scale = scales.data<float>()[index];
    scale = static_cast<float>(target / std::sqrt(std::max(scale, 0.0F) + epsilon));
    offsets.data<float>()[index] *= -scale;
  }
  return scale_and_offset(fields.count("<Dim>"), scales, offsets);
}

/// Gives each block of a frame a root mean square, and may follow it with the logarithm of the one it had.
Component normalization(const Fields& fields) {
  const std::int64_t dim = fields.count(fields.has("<Dim>") ? "<Dim>" : "<InputDim>");
  const std::int64_t blocks = fields.has("<BlockDim>") ? parts_of(dim, fields.count("<BlockDim>")) : 1;
  const double target = fields.real("<TargetRms>", 1);
  const bool adds_logarithm = fields.flag("<AddLogStddev>");
  const std::int64_t output_dim = dim + (adds_logarithm ? blocks : 0);
  return {dim, output_dim, [=](const LayerBuilder& build, Value x) {
            x = build.reshape(x, {0, blocks, dim / blocks});
            const Value power =
                build.scale(build.reduce(ops::ReduceMean, build.multiply(x, x), {2}, true), 1 / (target * target));
            const Value size = build(ops::Sqrt, {build.apply(ops::Maximum, power, 0x1p-66)});
            x = build.divide(x, size);
            if (adds_logarithm) x = build.concat({x, build(ops::Log, {build.scale(size, target)})}, 2);
            return build.reshape(x, {0, output_dim});
          }};
}

/// Reduces runs of neighbours, or, without `are_adjacent`, elements that lie the output's dimension apart.
Component reduction(const Fields& fields, const Op& op, bool are_adjacent) {
  const std::int64_t output_dim = fields.count("<OutputDim>");
  const std::int64_t count = parts_of(fields.count("<InputDim>"), output_dim);
  return {
      count * output_dim, output_dim, [=, &op, factor = fields.real("<Scale>", 1)](const LayerBuilder& build, Value x) {
        if (&op == &ops::ReduceProd && count == 2) {
          return build.multiply(build.slice(x, 1, 0, output_dim), build.slice(x, 1, output_dim, 2 * output_dim));
        }
        const Value groups = build.reshape(x, are_adjacent ? Ints{0, output_dim, count} : Ints{0, count, output_dim});
        return build.scale(build.reduce(op, groups, {are_adjacent ? 2 : 1}, false), factor);
      }};
}

Component permutation(const Fields& fields) {
  const Ints columns = fields.integers("<ColumnMap>");
  return same_size(std::ssize(columns),
                   [=](const LayerBuilder& build, Value x) { return build.gather(x, build.integers(columns), 1); });
}

Component constant(const Tensor& row) {
  return {0,
          length_of(row),
          [row](const LayerBuilder& build, Value) { return build.unsqueeze(build.constant(row), {0}); },
          {}};
}

Component dropout_mask(const Fields& fields) {
  const Tensor row(f32, {fields.count("<OutputDim>")});
  std::ranges::fill(row.data<float>(), fields.has("<Continuous>") ? 1 : 1 - fields.real("<DropoutProportion>"));
  return constant(row);
}

/// Takes the sums of the gates i, f, c and o, the last cell, and perhaps dropout's factors for i, f and o. Gives the
/// cell and the output. Its parameters are the peepholes of i, f and o.
Component lstm_nonlinearity(const Fields& fields) {
  const Tensor peepholes = fields.matrix("<Params>");
  if (peepholes.shape()[0] != 3) fail("<Params> must have 3 rows");
  const std::int64_t units = peepholes.shape()[1];
  const bool has_dropout = fields.flag("<UseDropout>");
  return {5 * units + (has_dropout ? 3 : 0), 2 * units, [=](const LayerBuilder& build, Value x) {
            const auto block = [&](std::int64_t index) {
              return build.slice(x, 1, index * units, (index + 1) * units);
            };
            const auto gate = [&](std::int64_t index, std::int64_t row, Value cell) {
              const Value peephole = build.constant(peepholes.region(row * units * sizeof(float), f32, {units}));
              const Value open = build(ops::Sigmoid, {build.add(block(index), build.multiply(cell, peephole))});
              return has_dropout ? build.multiply(open, build.slice(x, 1, 5 * units + row, 5 * units + row + 1)) : open;
            };
            const Value last = block(4);
            const Value cell = build.add(build.multiply(gate(1, 1, last), last),
                                         build.multiply(gate(0, 0, last), build(ops::Tanh, {block(2)})));
            return build.concat({cell, build.multiply(gate(3, 2, cell), build(ops::Tanh, {cell}))}, 1);
          }};
}

/// A frame is [height, filters], and each offset is a time and a height.
Component time_height_convolution(const Fields& fields) {
  const std::int64_t depth = fields.count("<NumFiltersIn>");
  const std::int64_t filters = fields.count("<NumFiltersOut>");
  const std::int64_t height = fields.count("<HeightIn>");
  const std::int64_t output_height = fields.count("<HeightOut>");
  const std::int64_t stride = fields.count("<HeightSubsampleOut>");
  const Ints offsets = fields.integers("<Offsets>");
  const Ints required = fields.integers("<RequiredTimeOffsets>");
  const Tensor weights = fields.matrix("<LinearParams>");
  const Tensor bias = fields.vector("<BiasParams>");

  Component component{height * depth, output_height * filters, nullptr, {}};
  const auto area = std::ssize(offsets) / 2;
  if (weights.shape() != Shape{filters, area * depth})
    fail("its weights {} do not fit its offsets", to_string(weights.shape()));
  std::int64_t span = 1;
  while (span < area && offsets[2 * span] == offsets[0]) ++span;
  const std::int64_t dilation = span > 1 ? offsets[3] - offsets[1] : 1;
  for (std::int64_t index = 0; index < area; ++index) {
    const std::int64_t time = offsets[2 * index];
    if (index % span == 0) component.taps.push_back({time, std::ranges::find(required, time) == required.end()});
    if (area % span != 0 || time != component.taps.back().offset ||
        offsets[2 * index + 1] != offsets[1] + index % span * dilation) {
      fail("offsets that are no regular grid are not supported");
    }
  }
  const std::int64_t before = -offsets[1];
  const std::int64_t after = (output_height - 1) * stride + offsets[2 * span - 1] + 1 - height;
  component.apply = [=](const LayerBuilder& build, Value x) {
    const Value picture = build.transpose(build.reshape(x, {0, area / span, height, depth}), {0, 3, 1, 2});
    const Value kernel =
        build.transpose(build.constant(weights.reshaped({filters, area / span, span, depth})), {0, 3, 1, 2});
    const Value sums = convolve(build, pad_with(build, picture, {0, 0, 0, before}, {0, 0, 0, after}, 0), kernel, 1,
                                {{"strides", Ints{1, stride}}, {"dilations", Ints{1, dilation}}});
    return build.reshape(build.transpose(add_bias(build, sums, build.constant(bias)), {0, 2, 3, 1}),
                         {0, output_height * filters});
  };
  return component;
}

Component full_affine(const Fields& fields) {
  return affine(fields.matrix("<LinearParams>"), fields.vector("<BiasParams>"));
}
Component unchanged(const Fields& fields) { return scaled(fields, 1); }

using F = const Fields&;
constexpr std::pair<std::string_view, Component (*)(F)> makers[] = {
    {"Affine", full_affine},
    {"BackpropTruncation", [](F fields) { return scaled(fields, fields.real("<Scale>", 1)); }},
    {"BatchNorm", batch_normalization},
    {"ClipGradient", unchanged},
    {"Constant", [](F fields) { return constant(fields.vector("<Output>")); }},
    {"ConstantFunction", [](F fields) { return constant(fields.vector("<Output>")); }},
    {"Dropout", [](F fields) { return scaled(fields, 1 - fields.real("<DropoutProportion>")); }},
    {"DropoutMask", dropout_mask},
    {"ElementwiseProduct", [](F fields) { return reduction(fields, ops::ReduceProd, false); }},
    {"FixedAffine", full_affine},
    {"FixedBias", [](F fields) { return offset_each(fields, "<Bias>"); }},
    {"FixedScale", [](F fields) { return scale_each(fields.vector("<Scales>")); }},
    {"GeneralDropout", unchanged},
    {"Linear", [](F fields) { return affine(fields.matrix("<Params>"), {}); }},
    {"LogSoftmax", [](F fields) { return plain(fields, ops::LogSoftmax); }},
    {"LstmNonlinearity", lstm_nonlinearity},
    {"NaturalGradientAffine", full_affine},
    {"NaturalGradientPerElementScale", [](F fields) { return scale_each(fields.vector("<Params>")); }},
    {"NoOp", unchanged},
    {"Normalize", normalization},
    {"PerElementOffset", [](F fields) { return offset_each(fields, "<Offsets>"); }},
    {"PerElementScale", [](F fields) { return scale_each(fields.vector("<Params>")); }},
    {"Permute", permutation},
    {"Pnorm", [](F fields) { return reduction(fields, ops::ReduceL2, true); }},
    {"RectifiedLinear", [](F fields) { return plain(fields, ops::Relu); }},
    {"ScaleAndOffset", learned_scale_and_offset},
    {"Sigmoid", [](F fields) { return plain(fields, ops::Sigmoid); }},
    {"Softmax", [](F fields) { return plain(fields, ops::Softmax); }},
    {"SpecAugmentTimeMask", unchanged},
    {"SumBlock", [](F fields) { return reduction(fields, ops::ReduceSum, false); }},
    {"Tanh", [](F fields) { return plain(fields, ops::Tanh); }},
    {"Tdnn",
     [](F fields) {
       return affine(fields.matrix("<LinearParams>"), fields.vector("<BiasParams>"), fields.integers("<TimeOffsets>"));
     }},
    {"TimeHeightConvolution", time_height_convolution}};

}  // namespace

Component make_component(const StoredComponent& stored, bool is_binary) {
  for (const auto& [name, make] : makers) {
    if (stored.type == std::string(name) + "Component") return make(Fields(stored.fields, is_binary));
  }
  fail("this component is not supported");
}

}  // namespace tercet::kaldi
