#include "plugins/fpga_dla/compiler/lowering/sequences.hpp"

#include <algorithm>
#include <ranges>

#include "plugins/fpga_dla/compiler/lowering/reshaping.hpp"
#include "plugins/fpga_dla/compiler/lowering/rules.hpp"
#include "tercet/plugin/axes.hpp"
#include "tercet/plugin/fail.hpp"
#include "tercet/plugin/movement.hpp"
#include "tercet/plugin/ops.hpp"
#include "tercet/plugin/recurrent.hpp"

namespace tercet::fpga {
namespace {

/// Longer chains of views are not followed, which bounds the time for each node.
constexpr int longest_chain = 8;

/// Without those of size 1, whose place does not matter.
Ints long_axes(Value value, Ints axes) {
  std::erase_if(axes, [&](std::int64_t axis) { return value.shape()[axis] == 1; });
  return axes;
}

/// A value as the elements of an earlier one, with that one's axes in another order.
struct Trace {
  explicit Trace(Value value) : root(value), axes(long_axes(value, axis_range(0, value.rank()))) {}

  /// Which of them make up each axis of `shape`. Nothing if one would have to be cut.
  std::optional<std::vector<Ints>> groups(const PartialShape& shape) const {
    std::vector<Ints> all;
    auto next = axes.begin();
    for (const Dim wanted : shape) {
      Ints& group = all.emplace_back();
      Dim size = 1;
      while (next != axes.end() && size.known() && (wanted.known() ? size.value() < wanted.value() : group.empty())) {
        size = size * root.shape()[group.emplace_back(*next++)];
      }
      if (size != wanted && (size.known() || wanted.known())) return {};
    }
    return next == axes.end() ? std::optional(all) : std::nullopt;
  }

  /// For each of the root's axes, the distance between its elements in this order.
  Ints strides() const {
    Ints all(root.rank());
    std::int64_t stride = 1;
    for (const std::int64_t axis : std::views::reverse(axes)) {
      all[axis] = stride;
      stride *= root.shape()[axis].value();
    }
    return all;
  }

  Value root;
  Ints axes;
  int views = 0;
};

/// The axes of a root that stand for images, steps and channels.
struct Roles {
  Ints images;
  Ints steps;
  Ints channels;

  bool operator==(const Roles&) const = default;
};

class Tracer {
 public:
  explicit Tracer(const Scene& scene) : scene_(scene) {}

  bool runs(const Node& node) const { return is_recurrent(node) && recurrent_refusal(scene_, node).empty(); }

  /// It has no views unless the value's own node is one of sequences.
  Trace trace(Value value, int depth = 0) const {
    const Node& node = *value.node;
    if (!scene_.architecture.has_recurrent || !is_view_or_transpose(node) || value.known() || depth == longest_chain)
      return Trace(value);
    Trace source = trace(node.inputs[0], depth + 1);
    if (!runs(*source.root.node) && !prepares_sequence(node, source)) return Trace(value);
    ++source.views;
    if (is_view(node)) return source;
    const auto groups = source.groups(node.inputs[0].shape());
    if (!groups || !node.inputs[1].known()) return Trace(value);
    source.axes.clear();
    for (const std::int64_t axis : to_integers(node.inputs[1].known())) {
      source.axes.insert(source.axes.end(), (*groups)[axis].begin(), (*groups)[axis].end());
    }
    return source;
  }

  /// As the root's features have them, if it is on the overlay.
  Roles own_roles(Value root) const {
    if (!runs(*root.node)) {
      return {long_axes(root, {0}), long_axes(root, axis_range(2, root.rank())), long_axes(root, {1})};
    }
    const std::int64_t units = root.rank() - 1;
    return {long_axes(root, {0}), long_axes(root, axis_range(2, units)), long_axes(root, {1, units})};
  }

  /// As a recurrent layer wants them of its input, or else of a state.
  static std::optional<Roles> wanted_roles(const Trace& source, Value value, bool is_state) {
    const auto groups = source.groups(value.shape());
    if (!groups) return {};
    Roles roles{(*groups)[0], (*groups)[1], (*groups)[2]};
    if (is_state) roles.channels.insert(roles.channels.begin(), roles.steps.begin(), roles.steps.end());
    if (is_state) roles.steps.clear();
    return roles;
  }

  bool can_feed(Value value, bool is_state) const {
    const Trace source = trace(value);
    const std::optional<Roles> roles = wanted_roles(source, value, is_state);
    if (!roles) return false;
    if (!comes_from_host(source.root)) return roles == own_roles(source.root);
    return roles->images.size() <= 1 && roles->steps.size() <= 1;
  }

  /// Whether a value is what any other layer expects: its root's features, in their own order.
  bool is_plain(Value value) const {
    const Trace source = trace(value);
    if (!runs(*source.root.node)) return true;
    const auto groups = source.groups(value.shape());
    if (!groups || groups->size() < 2) return false;
    Roles roles{(*groups)[0], {}, (*groups)[1]};
    for (const Ints& group : std::span(*groups).subspan(2))
      roles.steps.insert(roles.steps.end(), group.begin(), group.end());
    return roles == own_roles(source.root);
  }

 private:
  /// The recurrent layer may be in another part of the model, so a view that is an output counts too, unless the
  /// permute block can do it.
  bool prepares_sequence(const Node& view, const Trace& source) const {
    if (source.views == 0 && !view.is(ops::Transpose)) return false;
    const bool is_for_permute = source.views == 0 && scene_.architecture.has_permute && view.inputs[1].known() &&
                                to_integers(view.inputs[1].known()).front() == 0;
    const bool may_be_output = source.root.rank() == 3 && source.root.type() == f32 && !is_for_permute;
    return leads_to_recurrent(view.output(), may_be_output);
  }

  bool leads_to_recurrent(Value value, bool may_be_output, int depth = 0) const {
    const auto leads = [&](const Node* reader) {
      return reader->is(ops::ShapeOf) || runs(*reader) ||
             (is_view_or_transpose(*reader) && depth < longest_chain &&
              leads_to_recurrent(reader->output(), may_be_output, depth + 1));
    };
    return (may_be_output || !scene_.readers.is_output(value)) && std::ranges::all_of(scene_.readers.of(value), leads);
  }

  bool comes_from_host(Value value) const {
    for (int depth = 0; depth < longest_chain && !value.known(); ++depth) {
      const Node& node = *value.node;
      if (!own_refusal(scene_, node).empty()) return true;
      if (!is_view(node)) return false;
      value = node.inputs[0];
    }
    return false;
  }

  Scene scene_;
};

std::int64_t size_of(Value root, const Ints& axes) {
  std::int64_t size = 1;
  for (const std::int64_t axis : axes) size *= root.shape()[axis].value();
  return size;
}

/// Where a host tensor has the elements of features with these lanes, given the strides of the root's axes in it.
Layout strided_layout(Value root, const Roles& roles, const Ints& strides, const Ints& lanes) {
  const auto stride_of = [&](const Ints& axes) { return axes.empty() ? 0 : strides[axes.back()]; };
  Layout layout{.extent = {.images = size_of(root, roles.images), .width = element_count(root.shape()).value()},
                .columns = size_of(root, roles.steps),
                .column_step = stride_of(roles.steps),
                .image_stride = stride_of(roles.images)};
  for (std::int64_t channel : lanes) {
    Lane& lane = layout.lanes.emplace_back(Lane{.channel = channel < 0 ? -1 : 0});
    for (auto axis = roles.channels.rbegin(); axis != roles.channels.rend() && channel > 0; ++axis) {
      lane.x += channel % root.shape()[*axis].value() * strides[*axis];
      channel /= root.shape()[*axis].value();
    }
  }
  return layout;
}

FeatureMap read(Lowering& lowering, Value value, bool is_state, const Ints& lanes) {
  const Shape shape = to_shape(value.shape());
  const Extent extent{shape[0], (is_state ? shape[1] : 1) * shape[2], 1, is_state ? 1 : shape[1]};
  const Tracer tracer(lowering.scene());
  const Trace source = tracer.trace(value);
  const Held held = lowering.held(source.root);
  if (held.constant && is_state) return lowering.from_constant(held.constant, extent, lanes);
  const std::optional<Roles> roles = Tracer::wanted_roles(source, value, is_state);
  if (!roles || held.constant || !tracer.can_feed(value, is_state)) fail("the overlay cannot put its inputs in order");
  if (held.port) {
    FeatureMap x =
        lowering.from_input(*held.port, strided_layout(source.root, *roles, Trace(source.root).strides(), lanes));
    x.channels = extent.channels;
    x.lanes = lanes;
    return x;
  }
  FeatureMap x = tracer.runs(*source.root.node) ? *held.features : lowering.features(source.root);
  x.writers.clear();
  return reshaped(lowering, x, extent);
}

}  // namespace

bool is_recurrent(const Node& node) {
  return node.is(ops::LSTMSequence) || node.is(ops::GRUSequence) || node.is(ops::RNNSequence);
}

bool is_sequence_view(const Scene& scene, const Node& node) {
  return is_view_or_transpose(node) && Tracer(scene).trace(node.output()).views > 0;
}

std::string neighbour_refusal(const Scene& scene, const Node& node) {
  if (!scene.architecture.has_recurrent) return "";
  const Tracer tracer(scene);
  if (!is_recurrent(node) && !is_sequence_view(scene, node) &&
      !std::ranges::all_of(node.inputs, [&](Value input) { return tracer.is_plain(input); })) {
    return "it needs a recurrent layer's result in another order";
  }
  for (std::size_t port = 0; port < node.outputs.size(); ++port) {
    for (const Node* reader : scene.readers.of(node.output(port))) {
      for (std::size_t place = 0; tracer.runs(*reader) && place < reader->outputs.size(); ++place) {
        if (reader->inputs[place] == node.output(port) && !tracer.can_feed(reader->inputs[place], place > 0)) {
          return "a recurrent layer needs its result in another order";
        }
      }
    }
  }
  return "";
}

FeatureMap read_sequence(Lowering& lowering, Value x) {
  return read(lowering, x, false, lowering.dense_lanes(x.shape()[2].value()));
}

FeatureMap read_state(Lowering& lowering, Value state, const Ints& state_lanes) {
  return lowering.with_lanes(read(lowering, state, true, state_lanes), state_lanes);
}

std::optional<FeatureMap> sequence_output(Lowering& lowering, Value value) {
  const Tracer tracer(lowering.scene());
  const Trace source = tracer.trace(value);
  if (tracer.runs(*source.root.node)) return lowering.held(source.root).features;
  return source.views > 0 ? std::optional(lowering.features(source.root)) : std::nullopt;
}

void order_output(const Scene& scene, Value value, Layout& layout) {
  const Tracer tracer(scene);
  const Trace source = tracer.trace(value);
  Ints lanes(layout.lanes.size());
  std::ranges::transform(layout.lanes, lanes.begin(), &Lane::channel);
  const std::int64_t address = layout.address;
  layout = strided_layout(source.root, tracer.own_roles(source.root), source.strides(), lanes);
  layout.address = address;
}

}  // namespace tercet::fpga
