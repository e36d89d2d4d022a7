// The layers of SSD, Faster R-CNN and R-FCN.
#include "model_optimizer/caffe/layer.hpp"
#include "model_optimizer/common/region_layers.hpp"

namespace tercet::caffe {
namespace {

/// The op has one step, or else centres each box in an even cell. Other grids move its boxes afterwards.
Value move_to_grid(const LayerBuilder& build, Value priors, Value cells, Value image, const Reals& steps,
                   double offset) {
  const auto across_first = [&](Value sizes) { return build.convert(build.reverse(sizes, 0), f32); };
  const Value even = build.divide(1.0, across_first(cells));
  const Value step = steps[0] == 0 ? even : build.divide(real_list(build, {steps[1], steps[0]}), across_first(image));
  const Value corners =
      build.reshape_to(build.slice(priors, 0, 0, 1), build.concat({cells, build.integers({-1, 2})}, 0));
  const Value places = grid_places(build, corners, 0);
  const Value moves =
      build.subtract(build.multiply(build.add(places, offset), step), build.multiply(build.add(places, 0.5), even));
  return build.reshape(build.add(corners, moves), {1, -1});
}

Values prior_box(Layer& layer) {
  const LayerBuilder& build = layer.build;
  const Settings& group = layer.settings.group("prior_box_param");
  const Value cells = build.sizes(layer.input(0), {2, 3});
  const std::int64_t side = group.integer("img_size", 0);
  const Ints stated{group.integer("img_h", side), group.integer("img_w", side)};
  const Value image = stated[0] == 0 ? build.sizes(layer.input(1), {2, 3}) : build.integers(stated);
  const Reals steps{group.real("step_h", group.real("step", 0)), group.real("step_w", group.real("step", 0))};
  const double offset = group.real("offset", 0.5);
  const bool clips = group.flag("clip");
  const bool is_plain = steps[0] == steps[1] && (steps[0] != 0 || offset == 0.5);

  Attributes attributes{{"step", is_plain ? steps[0] : 0.0},
                        {"offset", is_plain ? offset : 0.5},
                        {"clip", clips && is_plain},
                        {"variance", group.reals("variance", {0.1})}};
  const bool is_clustered = group.has("width");
  if (is_clustered) {
    for (const char* key : {"width", "height"}) attributes.set(key, group.reals(key));
  } else {
    for (const char* key : {"min_size", "max_size", "aspect_ratio", "fixed_size", "fixed_ratio", "density"}) {
      attributes.set(key, group.reals(key));
    }
    attributes.set("flip", group.flag("flip", true));
  }
  Value priors = build(is_clustered ? ops::PriorBoxClustered : ops::PriorBox, {cells, image}, attributes);
  if (!is_plain) {
    const Value boxes = move_to_grid(build, priors, cells, image, steps, offset);
    priors = build.concat({clips ? clamp_between(build, boxes, 0, 1) : boxes, build.slice(priors, 0, 1, 2)}, 0);
  }
  return {build.unsqueeze(priors, {0})};
}

Values detection_output(Layer& layer) {
  const LayerBuilder& build = layer.build;
  const Settings& group = layer.settings.group("detection_output_param");
  const Settings& suppression = group.group("nms_param");
  if (suppression.real("eta", 1) != 1) fail("an eta other than 1 is not supported");
  const bool is_centred = group.choice("code_type", {"CORNER", "CORNER", "CENTER_SIZE"}) == 2;
  Values inputs{build.flatten(layer.input(0), 1), build.flatten(layer.input(1), 1), layer.input(2)};
  // RefineDet has two more. A fourth alone is the picture, to draw on.
  if (layer.inputs.size() == 5)
    inputs.insert(inputs.end(), {build.flatten(layer.input(3), 1), build.flatten(layer.input(4), 1)});
  const std::int64_t classes = group.count("num_classes");
  if (inputs[2].rank() == 3 && !compatible(inputs[2].shape()[2] / 4 * classes, inputs[1].shape()[1])) {
    fail("scores {} do not fit priors {} with {} classes", to_string(inputs[1].shape()), to_string(inputs[2].shape()),
         classes);
  }
  return {build(ops::DetectionOutput, inputs,
                {{"background_label_id", group.integer("background_label_id", 0)},
                 {"top_k", suppression.integer("top_k", -1)},
                 {"nms_threshold", suppression.real("nms_threshold", 0.3)},
                 {"keep_top_k", Ints{group.integer("keep_top_k", -1)}},
                 {"code_type", is_centred ? "caffe.priorboxparameter.center_size" : "caffe.priorboxparameter.corner"},
                 {"share_location", group.flag("share_location", true)},
                 {"variance_encoded_in_target", group.flag("variance_encoded_in_target")},
                 {"confidence_threshold", group.real("confidence_threshold", -1e30)},
                 {"clip_before_nms", group.flag("clip")},
                 {"objectness_score", group.real("objectness_score", 0.01)},
                 {"normalized", true}})};
}

/// The defaults are those of py-faster-rcnn's configuration for testing.
Values proposal_with(const Layer& layer, const Settings& group, std::string_view ratios, std::string_view scales) {
  return propose_regions(layer.build, layer.input(0), layer.input(1), layer.input(2),
                         {{"feat_stride", group.count("feat_stride", 16)},
                          {"base_size", group.count("base_size", 16)},
                          {"min_size", group.integer("min_size", 16)},
                          {"ratio", group.reals(ratios, {0.5, 1, 2})},
                          {"scale", group.reals(scales, {8, 16, 32})},
                          {"pre_nms_topn", group.count("pre_nms_topn", 6000)},
                          {"post_nms_topn", group.count("post_nms_topn", 300)},
                          {"nms_thresh", group.real("nms_thresh", 0.7)}});
}

/// Reads the YAML of a param_str as far as numbers and lists of them go: "'feat_stride': 16, scales: [4, 8]".
Settings parse_python_settings(std::string text) {
  for (std::size_t tag = text.find("!!"); tag != std::string::npos; tag = text.find("!!", tag)) {
    text.erase(tag, text.find_first_of(" \n[", tag) - tag);
  }
  constexpr std::string_view separators = " \t\r\n,'\"[](){}:";
  Settings settings;
  std::string key;
  for (std::size_t start = text.find_first_not_of(separators); start != std::string::npos;) {
    const std::size_t end = text.find_first_of(separators, start);
    std::string word = text.substr(start, end - start);
    start = text.find_first_not_of(separators, end);
    if (end != std::string::npos && std::string_view(text).substr(end, start - end).find(':') != std::string::npos) {
      key = std::move(word);
    } else if (word != "-") {
      settings.add(key, std::move(word));
    }
  }
  return settings;
}

Values python(Layer& layer) {
  const Settings& group = layer.settings.group("python_param");
  group.texts("module");
  group.texts("layer");
  const Settings settings = parse_python_settings(group.text("param_str", ""));
  const Values results = proposal_with(layer, settings, "ratios", "scales");
  settings.refuse_unread({});
  return results;
}

Values roi_pooling(Layer& layer) {
  const Settings& group = layer.settings.group("roi_pooling_param");
  return {pool_regions(layer.build, layer.input(0), layer.input(1), {group.count("pooled_h"), group.count("pooled_w")},
                       group.real("spatial_scale", 1))};
}

Values position_sensitive_pooling(Layer& layer) {
  const Settings& group = layer.settings.group("psroi_pooling_param");
  return {pool_regions_by_position(layer.build, layer.input(0), layer.input(1), group.count("output_dim"),
                                   group.count("group_size"), group.real("spatial_scale"))};
}

constexpr LayerType types[] = {
    {"detectionoutput", detection_output},
    {"priorbox", prior_box},
    {"proposal",
     [](Layer& layer) { return proposal_with(layer, layer.settings.group("proposal_param"), "ratio", "scale"); }},
    {"psroipooling", position_sensitive_pooling},
    {"python", python},
    {"roipooling", roi_pooling}};

}  // namespace

std::span<const LayerType> detection_layers() { return types; }

}  // namespace tercet::caffe
