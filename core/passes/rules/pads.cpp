

#include "core/passes/matching.hpp"
#include "core/passes/rules/rules.hpp"

namespace tercet::passes {
namespace {

/// A Pad that adds a constant around the spatial axes, merged with the pads of the window that reads it.
struct MergedPad {
  DataSource source;
  const Node* pad = nullptr;
  double fill = 0;
  /// The window's, with the sum of both pads.
  Attributes attributes;
  bool window_had_pads = false;
};

std::optional<MergedPad> merged_pad(const Node& window) {
  const DataSource source(window.inputs[0]);
  const Node* pad = made_by(source.value, ops::Pad);
  if (pad == nullptr || pad->attributes.text("pad_mode") != "constant") return std::nullopt;
  const std::optional<double> fill = pad->inputs.size() > 3 ? scalar_of(pad->inputs[3]) : 0;
  const std::string& auto_pad = window.attributes.text("auto_pad");
  if (!fill || (auto_pad != "explicit" && auto_pad != "valid")) return std::nullopt;

  MergedPad merged{source, pad, *fill, window.attributes};
  merged.attributes.set("auto_pad", std::string("explicit"));
  for (const std::size_t side : {1, 2}) {
    const std::string_view name = side == 1 ? "pads_begin" : "pads_end";
    if (!pad->inputs[side].known()) return std::nullopt;
    const Ints added = permuted(to_integers(pad->inputs[side].known()), source.order);
    if (added[0] != 0 || added[1] != 0 || std::ranges::min(added) < 0) return std::nullopt;
    Ints pads = auto_pad == "explicit" ? window.attributes.integers(name) : Ints{};
    pads.resize(added.size() - 2);
    for (std::size_t axis = 0; axis < pads.size(); ++axis) {
      if (pads[axis] < 0) return std::nullopt;
      merged.window_had_pads |= pads[axis] != 0;
      pads[axis] += added[axis + 2];
    }
    merged.attributes.set(name, pads);
  }
  return merged;
}

Patch without_pad(const Node& root, const MergedPad& merged) {
  Nodes absorbed = merged.source.between;
  absorbed.push_back(merged.pad);
  return {absorbed, [merged, &root](const PatchBuilder& build) {
            std::vector<Value> inputs = root.inputs;
            inputs[0] = merged.source.rebuilt(build, merged.pad->inputs[0]);
            return build(*root.op, inputs, merged.attributes);
          }};
}

Proposal pad_before_convolution(const Node& root, const Context&) {
  const std::optional<MergedPad> merged = merged_pad(root);
  if (!merged || merged->fill != 0) return {};
  return without_pad(root, *merged);
}

/// Whether every window of the pool lies within the padded input, and holds some of the input itself.
bool windows_meet_input(const MergedPad& merged) {
  const Attributes& pool = merged.attributes;
  if (pool.text("rounding_type") != "floor") return false;
  const Ints& kernel = pool.integers("kernel");
  if (!std::ranges::equal(pool.integers("pads_begin"), kernel, std::less())) return false;
  if (!std::ranges::equal(pool.integers("pads_end"), kernel, std::less())) return false;
  return pool.find("dilations") == nullptr ||
         std::ranges::all_of(pool.integers("dilations"), [](std::int64_t dilation) { return dilation == 1; });
}

/// The zeros of a Pad count in an average, so the pool's own pads must too.
Proposal pad_before_average(const Node& root, const Context&) {
  std::optional<MergedPad> merged = merged_pad(root);
  if (!merged || merged->fill != 0 || !windows_meet_input(*merged)) return {};
  if (merged->window_had_pads && root.attributes.flag("exclude-pad")) return {};
  merged->attributes.set("exclude-pad", false);
  return without_pad(root, *merged);
}

double lower_bound_of(Value value) {
  if (value.node->is(ops::Relu)) return 0;
  if (value.node->is(ops::Clamp) && is_float(value.type())) return value.node->attributes.real("min");
  return -infinity;
}

/// A MaxPool ignores its own pads, so the Pad's value must never win.
Proposal pad_before_maximum(const Node& root, const Context&) {
  const std::optional<MergedPad> merged = merged_pad(root);
  if (!merged || !windows_meet_input(*merged)) return {};
  const bool never_wins = merged->fill <= lower_bound_of(merged->pad->inputs[0]);
  return never_wins ? Proposal(without_pad(root, *merged)) : std::nullopt;
}

}  // namespace

Rules pad_rules() {
  return {{{&ops::Convolution, &ops::GroupConvolution}, pad_before_convolution},
          {{&ops::AvgPool}, pad_before_average},
          {{&ops::MaxPool}, pad_before_maximum}};
}

}  // namespace tercet::passes
