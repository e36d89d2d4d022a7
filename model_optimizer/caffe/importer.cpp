#include <algorithm>
#include <unordered_set>

#include "model_optimizer/caffe/layer.hpp"
#include "model_optimizer/caffe/prototxt.hpp"
#include "model_optimizer/common/byte_reader.hpp"
#include "model_optimizer/common/name_tables.hpp"
#include "model_optimizer/common/network.hpp"
#include "tercet/plugin/text.hpp"

namespace tercet::caffe {
namespace {

// clang-format off
/// These keys, at any depth, are for training or for Caffe's own running.
constexpr std::string_view harmless_keys[] = {
    "backward_math", "backward_type", "bias_filler", "blob_share_mode", "blobs_lr", "cudnn_math_override",
    "debug_info", "engine", "exclude", "filler", "force_nd_im2col", "forward_math", "forward_type", "frozen",
    "include", "loss_param", "loss_weight", "momentum", "moving_average_fraction", "param", "phase", "propagate_down",
    "save_file", "save_output_param", "scale_filler", "shift_filler", "slope_filler", "stable_prod_grad", "visualize",
    "visualize_threshold", "weight_decay", "weight_filler"};
// clang-format on

std::string plain_type(const std::string& type) {
  std::string plain = lower_case(type);
  std::erase(plain, '_');
  return plain;
}

/// Whether a rule holds for a network that is being tested, at the level and with the stages of `state`.
bool holds(const Settings& rule, const Settings& state) {
  const std::vector<std::string> stages = state.texts("stage");
  const auto is_on = [&](const std::string& stage) { return std::ranges::find(stages, stage) != stages.end(); };
  const std::int64_t level = state.integer("level", 0);
  return (!rule.has("phase") || rule.choice("phase", {"TRAIN", "TEST"}) == 1) &&
         rule.integer("min_level", level) <= level && rule.integer("max_level", level) >= level &&
         std::ranges::all_of(rule.texts("stage"), is_on) && std::ranges::none_of(rule.texts("not_stage"), is_on);
}

bool is_included(const Settings& layer, const Settings& state) {
  const auto any_holds = [&](std::string_view key) {
    return std::ranges::any_of(layer.groups(key), [&](const Settings* rule) { return holds(*rule, state); });
  };
  return layer.has("include") ? any_holds("include") : !any_holds("exclude");
}

/// Files that other tools wrote give a size that is open as -1 or 0.
constexpr std::int64_t least_size = 1;

std::optional<PartialShape> nth_shape(const std::vector<const Settings*>& shapes, std::size_t index) {
  if (shapes.size() == 1) index = 0;
  return index < shapes.size() ? std::optional(open_shape(shapes[index]->integers("dim"), least_size)) : std::nullopt;
}

/// The shape of a data layer's top, if the definition has it.
std::optional<PartialShape> data_shape(const Settings& layer, std::size_t top) {
  if (layer.has("input_param")) return nth_shape(layer.group("input_param").groups("shape"), top);
  const Settings& group = layer.group(layer.has("memory_data_param") ? "memory_data_param" : "dummy_data_param");
  if (top > 0 || !group.has("channels")) return nth_shape(group.groups("shape"), top);
  Ints sizes;
  for (const char* key : {group.has("num") ? "num" : "batch_size", "channels", "height", "width"}) {
    sizes.push_back(group.integers(key, {0}).front());
  }
  return open_shape(sizes, least_size);
}

std::vector<NetworkInput> declared_inputs(const Settings& net) {
  std::vector<NetworkInput> inputs;
  const Ints sizes = net.integers("input_dim");
  for (const std::string& name : net.texts("input")) {
    const std::int64_t first = 4 * std::ssize(inputs);
    inputs.push_back({name, f32,
                      first + 4 <= std::ssize(sizes)
                          ? open_shape({sizes.begin() + first, sizes.begin() + first + 4}, least_size)
                          : nth_shape(net.groups("input_shape"), inputs.size())});
  }
  return inputs;
}

const LayerType* find_type(std::string_view name) {
  static const NameIndex<LayerType> types{window_layers(), arithmetic_layers(), shape_layers(), detection_layers(),
                                          recurrent_layers()};
  return types.find(name);
}

/// Empty for the one Python layer that has a translation.
std::string python_refusal(const Settings& group) {
  const std::string module = group.text("module", "");
  if (module.ends_with("proposal_layer") && group.text("layer", "") == "ProposalLayer") return {};
  return "the Python layer " + module + "." + group.text("layer", "") +
         " is code, which is never run; cut the model there with --output or --input, and do that step in your program";
}

NetworkLayer describe(const Settings& settings, Blobs blobs, RandomWeights* random) {
  NetworkLayer layer{settings.text("name", ""), settings.text("type"), settings.texts("bottom"), settings.texts("top")};
  const std::string type = plain_type(layer.op);
  if (type == "softmaxwithloss" || type == "softmaxloss") {
    layer.reads.resize(1);
    layer.writes.resize(1, layer.name);
  }
  if (type == "python") layer.refusal = python_refusal(settings.group("python_param"));
  const LayerType* const known = find_type(type);
  if (known == nullptr || !layer.refusal.empty()) return layer;
  layer.translate = [&settings, known, blobs = std::move(blobs), random](const LayerSite& build, const Values& inputs) {
    if (std::ranges::count(inputs, Value{}) > 0) fail("one of its bottoms has no name");
    Layer view{build, settings, inputs, blobs, random};
    const Values results = known->translate(view);
    if (view.taken < blobs.size())
      fail("it takes {} blobs, but the weights file has {} for it", view.taken, blobs.size());
    settings.refuse_unread(harmless_keys);
    return results;
  };
  return layer;
}

/// A layer may write over its bottom. The name then goes to the last version, and each one before is "top@layer".
void rename_overwritten(Network& network) {
  std::unordered_map<std::string, std::size_t> writes_left;
  for (const NetworkLayer& layer : network.layers) {
    for (const std::string& top : layer.writes) ++writes_left[top];
  }
  std::unordered_set<std::string> taken;
  // An input keeps its name, so all versions after it need others.
  for (const NetworkInput& input : network.inputs) taken.insert(input.name);
  std::unordered_map<std::string, std::string> current;
  for (std::size_t index = 0; index < network.layers.size(); ++index) {
    NetworkLayer& layer = network.layers[index];
    for (std::string& bottom : layer.reads) {
      if (current.contains(bottom)) bottom = current[bottom];
    }
    for (std::string& top : layer.writes) {
      std::string name = --writes_left[top] == 0 && !taken.contains(top) ? top : top + "@" + layer.name;
      if (!taken.insert(name).second) name += "@" + std::to_string(index);
      current[top] = name;
      top = name;
    }
  }
}

void add_layer(Network& network, const Settings& settings, std::unordered_map<std::string, std::deque<Blobs>>& stored,
               RandomWeights* random) {
  if (settings.has("layer")) fail("this is Caffe's oldest form; bring it up to date with upgrade_net_proto_text");
  const std::string type = plain_type(settings.text("type"));
  if (type == "input" || (type.ends_with("data") && !settings.has("bottom"))) {
    const std::vector<std::string> tops = settings.texts("top");
    for (std::size_t top = 0; top < tops.size(); ++top)
      network.inputs.push_back({tops[top], f32, data_shape(settings, top)});
    return;
  }
  if (type.ends_with("accuracy") || type == "detectionevaluate" ||
      (type.ends_with("loss") && find_type(type) == nullptr))
    return;
  Blobs blobs;
  if (std::deque<Blobs>& of_name = stored[settings.text("name", "")]; !of_name.empty()) {
    blobs = std::move(of_name.front());
    of_name.pop_front();
  }
  network.layers.push_back(describe(settings, std::move(blobs), random));
}

Graph read_model(const ModelSource& source, const ReadOptions& options) {
  const Settings net = parse_prototxt(text_of(source.model));
  if (!net.has("layer") && !net.has("layers"))
    fail("it has no layers{}", net.has("base_lr") ? ": it is a solver's settings" : "");
  std::unordered_map<std::string, std::deque<Blobs>> stored;
  try {
    if (source.weights) stored = index_caffemodel(source.weights);
  } catch (...) {
    rethrow_with_context(source.weights_name);
  }
  RandomWeights random;
  Network network{declared_inputs(net)};
  for (const char* key : {"layers", "layer"}) {
    for (const Settings* layer : net.groups(key)) {
      try {
        if (is_included(*layer, net.group("state")))
          add_layer(network, *layer, stored, source.weights ? nullptr : &random);
      } catch (...) {
        const std::vector<std::string> names = layer->texts("name");
        rethrow_with_context("layer '" + (names.empty() ? "" : names.front()) + "'");
      }
    }
  }
  rename_overwritten(network);
  network.outputs = unread_tensors(network.layers);
  return translate_network(network, options);
}

}  // namespace
}  // namespace tercet::caffe

TERCET_MODULE_EXPORT const tercet::ImporterModule tercet_importer{.read = tercet::caffe::read_model};
