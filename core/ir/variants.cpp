// Versions and forms of our ops that differ from ours.
#include <algorithm>
#include <cmath>

#include "core/ir/translations.hpp"
#include "tercet/plugin/axes.hpp"
#include "tercet/plugin/fail.hpp"
#include "tercet/plugin/ops.hpp"
#include "tercet/plugin/regions.hpp"

namespace tercet::ir {
namespace {

bool has_nonzero(const Ints& list) {
  return std::ranges::any_of(list, [](std::int64_t entry) { return entry != 0; });
}

std::int64_t list_length(Value list) {
  if (list.rank() != 1) fail("a list is needed, but the input has shape {}", to_string(list.shape()));
  if (!list.shape()[0].known()) throw Unsupported("a list of unknown length is not supported");
  if (list.shape()[0].value() > static_cast<std::int64_t>(max_rank)) fail("a list is longer than any rank");
  return list.shape()[0].value();
}

Values swish(LayerReader& layer) {
  if (layer.inputs.size() != 2) return layer.add(ops::Swish);
  const LayerBuilder& build = layer.build;
  const Value x = layer.input(0);
  if (layer.is_constant(1) && layer.constant_real(1, "beta") == 1) return {build(ops::Swish, {x})};
  return {build(ops::Multiply, {x, build(ops::Sigmoid, {build(ops::Multiply, {x, layer.input(1)})})})};
}

/// A list as long as axis 1 goes along that axis. Any other slope broadcasts.
Values prelu(LayerReader& layer) {
  const Value x = layer.input(0);
  const Value slope = layer.input(1);
  Ints new_axes = axis_range(0, x.rank() - slope.rank());
  if (slope.rank() == 1 && x.rank() > 2 && compatible(slope.shape()[0], x.shape()[1])) {
    new_axes = axis_range(1, x.rank());
    new_axes[0] = 0;
  }
  layer.inputs[1] = layer.build.unsqueeze(slope, new_axes);
  return layer.add(ops::PRelu);
}

Values cum_sum(LayerReader& layer) {
  if (layer.inputs.size() == 1) layer.inputs.push_back(layer.build.integer(0));
  return layer.add(ops::CumSum);
}

Values mvn_2(LayerReader& layer) {
  const Ints usual_axes = axis_range(layer.get("across_channels", false) ? 1 : 2, layer.input(0).rank());
  layer.inputs.push_back(layer.build.integers(layer.get("reduction_axes", usual_axes)));
  return layer.add(ops::MVN, {{"eps_mode", "inside_sqrt"}});
}

Values top_k_1(LayerReader& layer) {
  return layer.add(ops::TopK, {{"index_element_type", layer.get("index_element_type", i32)}});
}

Values range_1(LayerReader& layer) { return layer.add(ops::Range, {{"output_type", layer.input(0).type()}}); }

/// No axes stands for all of size 1, and a given axis of another size stays.
Values squeeze(LayerReader& layer) {
  const Value x = layer.input(0);
  const bool may_skip = layer.get("allow_axis_skip", false);
  Ints axes = layer.inputs.size() > 1 ? layer.constant_integers(1, "the axes") : Ints{};
  const bool are_chosen = !axes.empty();
  if (!are_chosen) axes = axis_range(0, x.rank());
  Ints dropped;
  for (const std::int64_t given : axes) {
    const std::int64_t axis = normalize_axis(given, x.rank());
    const Dim size = x.shape()[axis];
    if (!size.known() && (may_skip || !are_chosen)) throw Unsupported("the output's rank depends on an unknown size");
    if (compatible(size, 1) && std::ranges::count(dropped, axis) == 0) dropped.push_back(axis);
  }
  return {layer.build.squeeze(x, dropped)};
}

Values transpose(LayerReader& layer) {
  Ints order = layer.constant_integers(1, "the order");
  if (order.empty()) {
    order = axis_range(0, layer.input(0).rank());
    std::ranges::reverse(order);
  }
  return {layer.build.transpose(layer.input(0), normalize_axes(order, layer.input(0).rank()))};
}

Values broadcast(LayerReader& layer) {
  std::string mode = layer.get<std::string>("mode", "numpy");
  Value x = layer.input(0);
  if (mode == "explicit" || mode == "none") {
    const std::int64_t rank = list_length(layer.input(1));
    const Ints kept = normalize_axes(layer.constant_integers(2, "the axes mapping"), rank);
    if (!std::ranges::is_sorted(kept)) fail("the axes mapping {} does not rise", to_string(kept));
    Ints added = axis_range(0, rank);
    std::erase_if(added, [&](std::int64_t axis) { return std::ranges::count(kept, axis) > 0; });
    x = layer.build.unsqueeze(x, added);
    mode = "numpy";
  }
  if (mode == "pdpd") throw Unsupported("mode 'pdpd' is not supported");
  return {layer.build(ops::Broadcast, {x, layer.input(1)}, {{"mode", mode}})};
}

Values slice(LayerReader& layer) {
  if (layer.inputs.size() == 4)
    layer.inputs.push_back(layer.build.integers(axis_range(0, list_length(layer.input(1)))));
  return layer.add(ops::Slice);
}

/// The batch axes become one.
Values gather_nd_5(LayerReader& layer) {
  const LayerBuilder& build = layer.build;
  const Value gathered = layer.add(ops::GatherND)[0];
  const std::int64_t batch_axes = gathered.node->attributes.integer("batch_dims");
  if (batch_axes < 2) return {gathered};
  const Value rest = build.sizes(gathered, axis_range(batch_axes, gathered.rank()));
  return {build.reshape_to(gathered, build.concat({build.integers({-1}), rest}, 0))};
}

Values scatter_elements(LayerReader& layer) {
  if (!layer.get("use_init_val", true) && layer.get<std::string>("reduction", "none") != "none") {
    throw Unsupported("a reduction without use_init_val is not supported");
  }
  return layer.add(ops::ScatterElementsUpdate);
}

Values convolution(LayerReader& layer) {
  layer.ignore({"output_padding"});
  return layer.add(layer.input(1).rank() > layer.input(0).rank() ? ops::GroupConvolution : ops::Convolution);
}

Values max_pool_1(LayerReader& layer) {
  layer.ignore({"exclude-pad", "pool-method"});
  return layer.add(ops::MaxPool);
}

Values average_pool(LayerReader& layer) {
  layer.ignore({"pool-method"});
  if (!std::ranges::all_of(layer.get("dilations", Ints{}), [](std::int64_t step) { return step == 1; })) {
    throw Unsupported("dilations are not supported");
  }
  return layer.add(ops::AvgPool, {{"exclude-pad", layer.get("exclude-pad", layer.get("exclude_pad", true))}});
}

/// OpenVINO ignores the mask of causal attention, and one of rank 0.
Values attention(LayerReader& layer) {
  const LayerBuilder& build = layer.build;
  const Value query = layer.input(0);
  const ElementType type = query.type();
  if (layer.inputs.size() > 5) throw Unsupported("an attention sink is not supported");
  const bool has_mask = layer.inputs.size() > 3 && layer.input(3).rank() > 0 && !layer.get("causal", false);
  Value mask = has_mask ? layer.input(3) : build.scalar(type, 0);
  if (mask.type() == boolean) mask = build(ops::Select, {mask, build.scalar(type, 0), build.scalar(type, -HUGE_VAL)});
  const auto usual_scale = [&] {
    const Value width = build.convert(build.size(query, -1), f64);
    return build.convert(build(ops::Divide, {build.scalar(f64, 1), build(ops::Sqrt, {width})}), type);
  };
  layer.inputs = {query, layer.input(1), layer.input(2), mask,
                  layer.inputs.size() > 4 ? layer.input(4) : usual_scale()};
  return layer.add(ops::ScaledDotProductAttention);
}

/// The input of an Interpolate with its pads.
Value padded_input(LayerReader& layer) {
  const Value x = layer.input(0);
  Ints before = layer.get("pads_begin", Ints{});
  Ints after = layer.get("pads_end", Ints{});
  if (!has_nonzero(before) && !has_nonzero(after)) return x;
  before.resize(x.rank());
  after.resize(x.rank());
  return layer.build(ops::Pad, {x, layer.build.integers(before), layer.build.integers(after)},
                     {{"pad_mode", "constant"}});
}

Value axes_or_all(LayerReader& layer, std::size_t index) {
  return index < layer.inputs.size() ? layer.input(index) : layer.build.integers(axis_range(0, layer.input(0).rank()));
}

Values interpolate_1(LayerReader& layer) {
  const Value x = padded_input(layer);
  const Ints axes = layer.required<Ints>("axes");
  std::string mode = layer.required<std::string>("mode");
  if (mode == "area") throw Unsupported("mode 'area' is not supported");
  const bool is_picture = x.rank() == 4 && axes == Ints{2, 3};
  const bool is_half_pixel = mode.starts_with("linear") && x == layer.input(0) && !is_picture;
  if (mode == "linear" && x.rank() < 5) mode = "linear_onnx";
  const char* unaligned = is_half_pixel ? "half_pixel" : "asymmetric";
  return {
      layer.build(ops::Interpolate, {x, layer.input(1), layer.build.integers(axes)},
                  {{"mode", mode},
                   {"coordinate_transformation_mode", layer.get("align_corners", true) ? "align_corners" : unaligned},
                   {"nearest_mode", "simple"},
                   {"antialias", layer.get("antialias", false)}})};
}

Values interpolate_4(LayerReader& layer) {
  const bool by_scales = layer.get<std::string>("shape_calculation_mode", "sizes") == "scales";
  layer.inputs = {padded_input(layer), layer.input(by_scales ? 2 : 1), axes_or_all(layer, 3)};
  return layer.add(ops::Interpolate);
}

Values interpolate_11(LayerReader& layer) {
  layer.inputs = {padded_input(layer), layer.input(1), axes_or_all(layer, 2)};
  return layer.add(ops::Interpolate);
}

// Old converters also wrote attributes of Caffe's layers that OpenVINO's ops never had.

Values prior_box_1(LayerReader& layer) {
  layer.ignore({"img_size", "img_h", "img_w", "step_h", "step_w"});
  return layer.add(ops::PriorBox);
}

Values prior_box_clustered(LayerReader& layer) {
  layer.ignore({"img_size", "img_h", "img_w", "flip"});
  return layer.add(ops::PriorBoxClustered);
}

Values detection_output_1(LayerReader& layer) {
  layer.ignore({"num_classes", "clip", "eta", "prob", "resize_mode", "interp_mode", "pad_mode", "pad_value"});
  layer.ignore({"height", "width", "height_scale", "width_scale", "visualize", "visualize_threshold", "save_file"});
  layer.ignore({"output_directory", "output_name_prefix", "output_format", "label_map_file", "name_size_file"});
  layer.ignore({"num_test_image"});
  return layer.add(ops::DetectionOutput);
}

Values proposal_1(LayerReader& layer) { return {layer.add(ops::Proposal).front()}; }

/// Files have the size as a list, as two numbers, or as both.
Values roi_pooling(LayerReader& layer) {
  const Ints size{layer.get<std::int64_t>("pooled_h", 0), layer.get<std::int64_t>("pooled_w", 0)};
  layer.ignore({"output_roi"});
  return layer.add(ops::ROIPooling, {{"output_size", layer.get("output_size", size)}});
}

Values non_max_suppression(LayerReader& layer) {
  if (layer.inputs.size() == 6) {
    if (layer.constant_real(5, "soft_nms_sigma") != 0) throw Unsupported("soft suppression is not supported");
    layer.inputs.pop_back();
  }
  if (layer.inputs.size() == 2) layer.inputs.push_back(layer.build.integer(0));
  while (layer.inputs.size() == 3 || layer.inputs.size() == 4) layer.inputs.push_back(layer.build.scalar(f32, 0));
  return layer.add(ops::NonMaxSuppression);
}

constexpr Translation translations[] = {
    {"AvgPool", 1, average_pool},
    {"AvgPool", 14, average_pool},
    {"Broadcast", 1, broadcast},
    {"Broadcast", 3, broadcast},
    {"Convolution", 1, convolution},
    {"CumSum", 3, cum_sum},
    {"DetectionOutput", 1, detection_output_1},
    {"Gather", 1},
    {"GatherND", 5, gather_nd_5},
    {"Gelu", 2},
    {"GroupConvolution", 1, convolution},
    {"Interpolate", 1, interpolate_1},
    {"Interpolate", 4, interpolate_4},
    {"Interpolate", 11, interpolate_11},
    {"MaxPool", 1, max_pool_1},
    {"MVN", 1, mvn_2},
    {"NonMaxSuppression", 5, non_max_suppression},
    {"NonMaxSuppression", 9, non_max_suppression},
    {"Pad", 1},
    {"PReLU", 1, prelu},
    {"PriorBox", 1, prior_box_1},
    {"PriorBoxClustered", 1, prior_box_clustered},
    {"Proposal", 1, proposal_1},
    {"Range", 1, range_1},
    {"ROIAlign", 3},
    {"ROIPooling", 1, roi_pooling},
    {"ROIPooling", 2, roi_pooling},
    {"ScaledDotProductAttention", 13, attention},
    {"ScatterElementsUpdate", 3},
    {"ScatterElementsUpdate", 12, scatter_elements},
    {"ScatterNDUpdate", 3},
    {"ShapeOf", 1},
    {"Slice", 8, slice},
    {"SoftMax", 1},
    {"Squeeze", 1, squeeze},
    {"Swish", 4, swish},
    {"TopK", 1, top_k_1},
    {"Transpose", 1, transpose},
};

}  // namespace

std::span<const Translation> variant_translations() { return translations; }

}  // namespace tercet::ir
