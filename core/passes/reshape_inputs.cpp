#include "core/graph/bodies.hpp"
#include "core/passes/graph_copy.hpp"
#include "core/passes/matching.hpp"
#include "core/passes/passes.hpp"
#include "tercet/plugin/fail.hpp"
#include "tercet/plugin/text.hpp"

namespace tercet {
namespace {

using namespace passes;

/// The shape of each input, in order.
std::vector<PartialShape> new_shapes(const Graph& graph, const InputShapes& wanted) {
  const std::vector<GraphPort>& inputs = graph.inputs();
  std::vector<PartialShape> shapes;
  std::map<std::string_view, std::size_t> places;
  for (const GraphPort& input : inputs) {
    for (const std::string& name : input.names) places.emplace(name, shapes.size());
    shapes.push_back(input.value.shape());
  }
  std::vector<std::string_view> given_as(inputs.size());
  for (const auto& [name, shape] : wanted) {
    const auto place = places.find(name);
    if (place == places.end()) {
      std::vector<std::string> names(inputs.size());
      std::ranges::transform(inputs, names.begin(), [](const GraphPort& input) { return input.names.front(); });
      fail("there is no input '{}'; the inputs are: {}", name, names.empty() ? "none" : quoted_list(names));
    }
    std::string_view& earlier = given_as[place->second];
    if (!earlier.empty()) fail("'{}' and '{}' are the same input: give its shape once", earlier, name);
    earlier = name;
    shapes[place->second] = shape;
  }
  return shapes;
}

/// Whether a size that the model was made for is no longer certain.
bool has_changed(Dim before, Dim after) { return before.known() && before != after; }

/// Whether a known operand is as it was: it does not follow the inputs' shapes.
bool is_fixed(Value before, Value after) {
  return before.known() && after.known() && before.known().shape() == after.known().shape() &&
         std::ranges::equal(before.known().bytes(), after.known().bytes());
}

/// Copies a graph onto new input shapes. Layers that would run, but mix or drop samples because they hold a size
/// as a constant, are adapted or refused.
class Reshaper {
 public:
  explicit Reshaper(const Graph& graph) : graph_(graph), copy_(graph) {}
  /// For a body, which has the batch of the graph around it.
  Reshaper(const Graph& body, const Reshaper& outer)
      : graph_(body), copy_(body), old_batch_(outer.old_batch_), new_batch_(outer.new_batch_) {}

  Graph run(const std::vector<PartialShape>& shapes) {
    for (std::size_t index = 0; index < shapes.size() && old_batch_ == 0; ++index) {
      const PartialShape& before = graph_.inputs()[index].value.shape();
      if (before.empty() || before.size() != shapes[index].size() || !has_changed(before[0], shapes[index][0]))
        continue;
      old_batch_ = before[0].value();
      new_batch_ = shapes[index][0];
    }
    for (const Node* node : graph_.nodes()) {
      if (node->is(ops::Parameter)) {
        copy_.bind(node->output(), copy_.add_input(*node, shapes[copy_.graph().inputs().size()]));
      } else if (has_bodies(*node->op)) {
        copy_with_bodies(*node);
      } else if (const Value adapted = adapt(*node)) {
        copy_.bind(node->output(), adapted);
      } else {
        check_keeps_samples(*node, copy_.copy(*node));
      }
    }
    return copy_.finish();
  }

 private:
  /// Sizes that a body leaves unknown stay so here, and are then fitted.
  void copy_with_bodies(const Node& node) {
    const std::vector<Value> inputs = copy_.inputs_of(node);
    Attributes attributes = node.attributes;
    for (const BodyUse& use : bodies_of(node)) {
      std::vector<PartialShape> shapes(use.first_input);
      for (const Value operand : std::span(inputs).subspan(use.first_operand, use.operand_count())) {
        const PartialShape& before = use.body->inputs()[shapes.size()].value.shape();
        PartialShape& shape = shapes.emplace_back(operand.shape());
        for (std::size_t axis = 0; axis < std::min(shape.size(), before.size()); ++axis) {
          if (!before[axis].known()) shape[axis] = Dim();
        }
      }
      attributes.set(use.attribute, std::make_shared<const Graph>(reshape_body(node, *use.body, shapes)));
    }
    copy_.bind(node, add_fitted(copy_.graph(), *node.op, inputs, attributes, node.layers));
  }

  /// A branch may be there for other sizes than the new ones.
  Graph reshape_body(const Node& node, const Graph& body, std::vector<PartialShape> shapes) const {
    try {
      return Reshaper(body, *this).run(shapes);
    } catch (const Error&) {
      if (!node.is(ops::If)) throw;
    }
    for (PartialShape& shape : shapes) shape = PartialShape(shape.size());
    return Reshaper(body, *this).run(shapes);
  }

  bool is_fixed_input(const Node& node, std::size_t index) const {
    return is_fixed(node.inputs[index], copy_.image(node.inputs[index]));
  }

  /// Whether the first size of the value is a multiple of the batch, and has changed with it.
  bool follows_batch(Value original) const {
    const Value image = copy_.image(original);
    if (old_batch_ == 0 || original.rank() == 0 || image.rank() != original.rank()) return false;
    const Dim before = original.shape()[0];
    if (!has_changed(before, image.shape()[0]) || before.value() % old_batch_ != 0) return false;
    return compatible(image.shape()[0], before / old_batch_ * new_batch_);
  }

  [[noreturn]] void refuse(const Node& node, const std::string& fixed_part) const {
    fail("{}: {} for an input of shape {}, which is now {}; export the model with that size, or with it unknown",
         describe_layer(node.name(), node.op->name), fixed_part, to_string(node.inputs[0].shape()),
         to_string(copy_.image(node.inputs[0]).shape()));
  }

  /// The node's result, if it needs more than a copy.
  Value adapt(const Node& node) {
    if (node.inputs.size() < 2 || !is_fixed_input(node, 1)) return {};
    const Value x = node.inputs[0];
    if (node.is(ops::Reshape)) {
      return adapt_reshape(node, to_integers(node.inputs[1].known()), node.attributes.flag("special_zero"));
    }
    if (!follows_batch(x)) return {};
    if (gathers_all_in_order(node) && gathers_along_batch(node)) {
      return adapt_reshape(node, to_shape(node.output().shape()), true);
    }
    return node.is(ops::Interpolate) ? adapt_interpolate(node) : Value{};
  }

  Value adapt_reshape(const Node& node, Ints target, bool special_zero) {
    const Value before = node.inputs[0];
    const Value x = copy_.image(before);
    const Ints given = target;
    const bool may_follow = !target.empty() && target[0] == old_batch_ && (special_zero || !contains(target, 0));
    bool follows = may_follow && follows_batch(before);
    if (follows) {
      // A zero goes on following if the model is reshaped again.
      target[0] = before.shape()[0] == old_batch_ ? 0 : new_batch_.value_or(-1);
      follows = std::ranges::count(target, -1) <= 1;
    }
    if (!follows) target = given;
    if (!takes_changes(node, target, special_zero || follows, follows)) {
      refuse(node, "its shape " + to_string(given) + " is fixed");
    }
    const Builder build(copy_.graph(), node.layers);
    return follows || !node.is(ops::Reshape) ? build.reshape(x, target) : Value{};
  }

  /// Whether each changed size of the input lands where the target leaves a size open. A -1 elsewhere would take
  /// up the change too, and scramble the data.
  bool takes_changes(const Node& node, const Ints& target, bool special_zero, bool follows) const {
    const PartialShape& after = copy_.image(node.inputs[0]).shape();
    if (!is_static(node.inputs[0].shape()) || after.size() != node.inputs[0].shape().size()) return true;
    const Shape input = to_shape(node.inputs[0].shape());
    const Shape output = to_shape(node.output().shape());
    const auto leading = [](const Shape& shape, std::size_t axes) {
      return element_count(std::span(shape).first(axes));
    };
    const std::size_t open = std::ranges::find(target, -1) - target.begin();

    for (std::size_t axis = follows ? 1 : 0; axis < input.size(); ++axis) {
      const bool is_copied = special_zero && axis < target.size() && target[axis] == 0;
      if (is_copied || !has_changed(input[axis], after[axis])) continue;
      if (open == target.size()) {
        // An unknown size is checked in each request, since no -1 can hide it.
        if (after[axis].known()) return false;
        continue;
      }
      // An axis spans the products of the sizes before it, without and with its own. A size of 1 spans a point.
      const std::int64_t start = std::max(leading(input, axis), leading(output, open));
      const std::int64_t end = std::min(leading(input, axis + 1), leading(output, open + 1));
      if (start > end || (start == end && input[axis] != 1 && output[open] != 1)) return false;
    }
    return true;
  }

  /// Sizes that list the batch would resample it.
  Value adapt_interpolate(const Node& node) {
    if (node.attributes.text("shape_calculation_mode") != "sizes") return {};
    Ints axes = *known_axes(node.inputs[2], node.inputs[0].rank());
    Ints sizes = to_integers(node.inputs[1].known());
    const auto place = std::ranges::find(axes, 0) - axes.begin();
    if (place == std::ssize(axes) || node.inputs[0].shape()[0] != sizes[place]) return {};
    axes.erase(axes.begin() + place);
    sizes.erase(sizes.begin() + place);
    const Builder build(copy_.graph(), node.layers);
    const Value x = copy_.image(node.inputs[0]);
    return axes.empty() ? x
                        : build(ops::Interpolate, {x, build.integers(sizes), build.integers(axes)}, node.attributes);
  }

  static bool gathers_along_batch(const Node& node) {
    if (node.is(ops::Gather)) return known_axes(node.inputs[2], node.inputs[0].rank())->front() == 0;
    return is_one_of(node, {&ops::GatherND, &ops::GatherElements, &ops::ScatterNDUpdate});
  }

  /// Fixed indices or bounds that took in the whole batch would now leave samples out.
  void check_keeps_samples(const Node& node, const Node& image) const {
    if (node.inputs.size() < 2 || !follows_batch(node.inputs[0]) || !is_fixed_input(node, 1)) return;
    const Dim first = node.inputs[0].shape()[0];
    if (node.is(ops::Slice)) {
      const Dim now = image.inputs[0].shape()[0];
      const bool took_all = node.output().shape()[0] == first;
      if (took_all && has_changed(now, image.output().shape()[0])) refuse(node, "its bounds are fixed");
    } else if (first == old_batch_ && node.inputs[0].rank() > 1 && gathers_along_batch(node)) {
      refuse(node, "its indices are fixed");
    }
  }

  const Graph& graph_;
  GraphCopy copy_;
  /// The first size of the first input where that changes; 0 if there is none.
  std::int64_t old_batch_ = 0;
  Dim new_batch_;
};

}  // namespace

Graph reshape_inputs(const Graph& graph, const InputShapes& shapes) {
  return Reshaper(graph).run(new_shapes(graph, shapes));
}

}  // namespace tercet
