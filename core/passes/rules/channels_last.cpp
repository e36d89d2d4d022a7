// Rules that take the Transposes of a channels-last network past what would hold them: reshapes of its pictures, and
// dense layers and norms on its channels.
#include "core/passes/matching.hpp"
#include "core/passes/quantization/quantization.hpp"
#include "core/passes/rules/rules.hpp"
#include "core/passes/rules/transposes.hpp"

namespace tercet::passes {
namespace {

/// How many elementwise steps may lie between a dense layer and its pictures.
constexpr int max_steps = 10;

using Rebuild = std::function<Value(const PatchBuilder&)>;

/// The order that moves axis 1 to the end.
Ints channels_last_order(std::int64_t rank) {
  Ints order = axis_range(0, rank);
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

/// The Transpose that makes the value, if it moves the channels to the end.
const Node* made_channels_last(Value value) {
  const Node* transpose = made_by(value, ops::Transpose);
  return transpose != nullptr && value.rank() > 2 && order_of(*transpose) == channels_last_order(value.rank())
             ? transpose
             : nullptr;
}

Dim sample_size(Value value) { return element_count(std::span(value.shape()).subspan(1)); }

Tensor as_tensor(const Ints& list) { return Tensor::copy_of(i64, {std::ssize(list)}, list.data()); }

/// A view that only regroups the pixels, such as one that makes a 1-D convolution a 2-D one.
Proposal through_view(const Node& root, const Context& context) {
  const Node* transpose = made_channels_last(root.inputs[0]);
  const Value result = root.output();
  if (transpose == nullptr || result.rank() < 3) return {};
  const Terms before = context.facts.sizes(root.inputs[0]);
  const Terms after = context.facts.sizes(result);
  const bool has_fixed_samples = sample_size(result) == sample_size(root.inputs[0]) && sample_size(result) != 0;
  if (before.back() != after.back() || (before[0] != after[0] && !has_fixed_samples)) return {};
  const Ints order = channels_last_order(result.rank());
  const Ints back = inverse_permutation(order);
  const Value x = transpose->inputs[0];
  Rebuild view;
  if (root.is(ops::Unsqueeze)) {
    const Ints axes = *known_axes(root.inputs[1], result.rank());
    if (contains(axes, 0) || contains(axes, result.rank() - 1)) return {};
    view = [=](const PatchBuilder& build) { return build.unsqueeze(x, permuted(order, axes)); };
  } else if (has_fixed_samples) {
    Ints target = permuted(after, back);
    target[0] = 0;
    view = [=](const PatchBuilder& build) { return build.reshape(x, target); };
  } else if (!root.attributes.flag("special_zero")) {
    view = [=, &root](const PatchBuilder& build) {
      return build.copy(root, {x, build(ops::Gather, {root.inputs[1], build.integers(back), build.integer(0)})});
    };
  } else {
    return {};
  }
  return Patch{.build = [=](const PatchBuilder& build) { return build.as(*transpose).transpose(view(build), order); }};
}

/// Whether it is a MatMul of its first input's rows and a constant or quantised matrix.
bool is_dense(const Node& node) {
  return node.is(ops::MatMul) && !node.attributes.flag("transpose_a") && node.inputs[1].rank() == 2 &&
         (node.inputs[1].known() || stored_weights(node.inputs[1]) != nullptr);
}

Nodes weights_of(const Node& dense) {
  return dense.inputs[1].known() ? constant_if_large(dense.inputs[1]) : Nodes{dense.inputs[1].node};
}

/// A dense layer on each pixel is a convolution with a kernel of 1.
Proposal through_dense(const Node& root, const Context&) {
  const Node* transpose = made_channels_last(root.inputs[0]);
  if (transpose == nullptr || root.output().rank() < 4 || root.output().rank() > 5 || !is_dense(root) ||
      !is_float(root.output().type()))
    return {};
  const auto convolution = [transpose, &root](const PatchBuilder& build) {
    const Value matrix = root.attributes.flag("transpose_b") ? root.inputs[1] : build.transpose(root.inputs[1], {1, 0});
    const Value kernel = build.unsqueeze(matrix, axis_range(2, root.output().rank()));
    return build.copy(*transpose, {build(ops::Convolution, {transpose->inputs[0], kernel}), transpose->inputs[1]});
  };
  return Patch{weights_of(root), convolution};
}

/// Devices keep a convolution's channels next to each other, so a norm over them is as quick on axis 1.
Proposal through_channel_norm(const Node& root, const Context&) {
  const Node* transpose = made_channels_last(root.inputs[0]);
  const std::int64_t rank = root.output().rank();
  if (transpose == nullptr || rank < 4 || known_axes(root.inputs[1], rank) != Ints{rank - 1}) return {};
  return Patch{.build = [transpose, &root](const PatchBuilder& build) {
    return build.copy(*transpose,
                      {build.copy(root, {transpose->inputs[0], build.integers({1})}), transpose->inputs[1]});
  }};
}

/// An elementwise op whose other inputs are constants that do not widen the first.
bool is_step(const Node& node) {
  if (!is_one_of(node, unary_ops()) && !is_one_of(node, broadcasting_ops()) && !node.is(ops::PRelu)) return false;
  return node.output().rank() == node.inputs[0].rank() && sample_size(node.output()) == sample_size(node.inputs[0]) &&
         std::all_of(node.inputs.begin() + 1, node.inputs.end(), [](Value input) { return input.known(); });
}

/// TensorFlow runs dense layers on pictures by reshaping their pixels to the rows of a matrix, and back.
Proposal dense_between_reshapes(const Node& root, const Context& context) {
  if (root.output().rank() < 4 || root.inputs[0].rank() != 2) return {};
  const auto keeps_rows = [](const Node& node) {
    const auto is_one_row = [](Value constant) { return constant.rank() < 2 || constant.shape()[0] == 1; };
    return node.inputs[0].rank() == 2 &&
           (is_dense(node) || (is_step(node) && !node.is(ops::PRelu) &&
                               std::all_of(node.inputs.begin() + 1, node.inputs.end(), is_one_row)));
  };
  Nodes steps;
  const Node* first = root.inputs[0].node;
  for (; !first->inputs.empty() && keeps_rows(*first) && std::ssize(steps) < 2 * max_steps;
       first = first->inputs[0].node) {
    steps.insert(steps.begin(), first);
  }
  if (!first->is(ops::Reshape) || steps.empty() || first->inputs[0].rank() != root.output().rank()) return {};
  const Value pictures = first->inputs[0];
  const Terms before = context.facts.sizes(pictures);
  const Terms after = context.facts.sizes(root.output());
  // With all other sizes alike, so are the batches.
  if (!std::equal(before.begin() + 1, before.end() - 1, after.begin() + 1) ||
      pictures.shape().back() != first->output().shape()[1] ||
      root.output().shape().back() != root.inputs[0].shape()[1] || contains(before, 0)) {
    return {};
  }
  return Patch{steps, [=](const PatchBuilder& build) {
                 Value x = pictures;
                 for (const Node* step : steps) {
                   std::vector<Value> inputs = step->inputs;
                   inputs[0] = x;
                   x = build.copy(*step, inputs);
                 }
                 return x;
               }};
}

/// A constant or quantised weights, with the elements on the last axis but `from_end` in the order of `sources`.
Value reordered(const PatchBuilder& build, Value constant, const Ints& sources, std::int64_t from_end = 0) {
  const std::int64_t axis = constant.rank() - 1 - from_end;
  if (axis < 0 || constant.shape()[axis] == 1) return constant;
  if (constant.known()) {
    const Tensor elements =
        compute(ops::Gather, {constant.known(), as_tensor(sources), as_tensor({axis}).reshaped({})});
    return build.as(*constant.node).constant(elements);
  }
  std::vector<Value> inputs = constant.node->inputs;
  for (Value& input : inputs) input = reordered(build, input, sources, from_end);
  return build.copy(*constant.node, inputs);
}

/// The step on `x`, whose column i is column `sources[i]` of the step's own input.
Value step_on_columns(const PatchBuilder& build, const Node& step, Value x, const Ints& sources) {
  std::vector<Value> inputs{x};
  for (const Value constant : std::span(step.inputs).subspan(1)) inputs.push_back(reordered(build, constant, sources));
  return build.copy(step, inputs);
}

/// For each element of a sample with its channels first, its place when they are last.
Ints places_when_last(std::int64_t channels, std::int64_t count) {
  Ints places(count);
  const std::int64_t pixels = count / channels;
  for (std::int64_t place = 0; place < count; ++place) places[place] = place % pixels * channels + place / pixels;
  return places;
}

/// A matrix as it is without the Transposes that it comes from. Its column i is column `sources[i]` of the original.
struct Untransposed {
  Ints sources;
  Rebuild build;
};

std::optional<Untransposed> without_transposes(Value matrix, int steps_left);

std::optional<Untransposed> joined_without_transposes(const Node& concat, int steps_left) {
  std::vector<std::optional<Untransposed>> parts;
  parts.reserve(concat.inputs.size());
  // A Concat in a Concat is left alone, so that the search stays short.
  for (const Value part : concat.inputs) parts.push_back(without_transposes(part, std::min(steps_left, max_steps / 2)));
  if (std::ranges::none_of(parts, &std::optional<Untransposed>::has_value)) return std::nullopt;
  Ints sources;
  for (std::size_t index = 0; index < parts.size(); ++index) {
    const std::int64_t first = std::ssize(sources);
    const std::int64_t width = concat.inputs[index].shape()[1].value();
    for (std::int64_t column = 0; column < width; ++column)
      sources.push_back(first + (parts[index] ? parts[index]->sources[column] : column));
  }
  return Untransposed{sources, [parts, &concat](const PatchBuilder& build) {
                        std::vector<Value> inputs = concat.inputs;
                        for (std::size_t index = 0; index < parts.size(); ++index) {
                          if (parts[index]) inputs[index] = parts[index]->build(build);
                        }
                        return build.copy(concat, inputs);
                      }};
}

std::optional<Untransposed> without_transposes(Value matrix, int steps_left) {
  const Node& node = *matrix.node;
  const std::int64_t width = matrix.shape()[1].value_or(0);
  if (width == 0 || steps_left == 0) return std::nullopt;
  if (node.is(ops::Concat) && axis_of(node) == 1 && steps_left > max_steps / 2)
    return joined_without_transposes(node, steps_left);
  if (is_step(node)) {
    const std::optional<Untransposed> inner = without_transposes(node.inputs[0], steps_left - 1);
    if (!inner) return std::nullopt;
    return Untransposed{inner->sources, [inner, &node](const PatchBuilder& build) {
                          return step_on_columns(build, node, inner->build(build), inner->sources);
                        }};
  }
  const Node* transpose = node.is(ops::Reshape) ? made_channels_last(node.inputs[0]) : nullptr;
  if (transpose == nullptr || sample_size(transpose->output()) != width) return std::nullopt;
  const Value pictures = transpose->inputs[0];
  return Untransposed{places_when_last(pictures.shape()[1].value(), width),
                      [=, &node](const PatchBuilder& build) { return build.as(node).reshape(pictures, {0, width}); }};
}

/// A dense layer behind a Flatten takes its weights in the order of pictures whose channels come first.
Proposal dense_after_pictures(const Node& root, const Context&) {
  if (!is_dense(root) || root.inputs[0].rank() != 2) return {};
  const std::optional<Untransposed> x = without_transposes(root.inputs[0], max_steps);
  if (!x) return {};
  return Patch{weights_of(root), [x, &root](const PatchBuilder& build) {
                 const Value weights =
                     reordered(build, root.inputs[1], x->sources, root.attributes.flag("transpose_b") ? 0 : 1);
                 return build.copy(root, {x->build(build), weights});
               }};
}

/// Likewise, a dense layer whose results become pictures gives them with their channels first.
Proposal dense_before_pictures(const Node& root, const Context&) {
  const std::int64_t rank = root.output().rank();
  const std::int64_t width = rank > 2 ? sample_size(root.output()).value_or(0) : 0;
  if (width == 0 || inverse_permutation(order_of(root)) != channels_last_order(rank)) return {};
  Nodes steps;
  const Node* dense = root.inputs[0].node;
  for (; std::ssize(steps) < max_steps; dense = dense->inputs[0].node) {
    const bool unflattens = dense->is(ops::Reshape) && dense->output().rank() == rank && dense->inputs[0].rank() == 2;
    if (!unflattens && !is_step(*dense)) break;
    steps.insert(steps.begin(), dense);
  }
  if (!is_dense(*dense) || dense->output().rank() != 2 || dense->output().shape()[1] != width) return {};
  const auto build_all = [=, &root](const PatchBuilder& build) {
    Ints target = {0};
    for (const Dim size : std::span(root.output().shape()).subspan(1)) target.push_back(size.value());
    const Ints sources = places_when_last(target[1], width);
    const Value weights = reordered(build, dense->inputs[1], sources, dense->attributes.flag("transpose_b") ? 1 : 0);
    Value x = build.copy(*dense, {dense->inputs[0], weights});
    for (const Node* step : steps) {
      if (x.rank() == 2) {
        x = step->is(ops::Reshape) ? build.as(*step).reshape(x, target) : step_on_columns(build, *step, x, sources);
        continue;
      }
      std::vector<Value> inputs = step->inputs;
      inputs[0] = x;
      for (Value& constant : std::span(inputs).subspan(1))
        constant = transposed_constant(build, constant, order_of(root));
      x = build.copy(*step, inputs);
    }
    return x;
  };
  Nodes absorbed = weights_of(*dense);
  absorbed.insert(absorbed.end(), steps.begin(), steps.end());
  absorbed.push_back(dense);
  return Patch{absorbed, build_all, dense};
}

}  // namespace

Rules channels_last_opening_rules() { return {{{&ops::Reshape}, dense_between_reshapes}}; }

Rules channels_last_sinking_rules() {
  return {{{&ops::Reshape, &ops::Unsqueeze}, through_view},
          {{&ops::MatMul}, through_dense},
          {{&ops::MVN}, through_channel_norm}};
}

Rules channels_last_closing_rules() {
  return {{{&ops::MatMul}, dense_after_pictures}, {{&ops::Transpose}, dense_before_pictures}};
}

}  // namespace tercet::passes
