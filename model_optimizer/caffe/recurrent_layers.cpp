// Both take x [steps, streams, ...] and flags [steps, streams], of which 0 starts a new sequence. Then may follow an
// input that is the same at all steps, and with expose_hidden the first states.
#include "model_optimizer/caffe/layer.hpp"
#include "tercet/plugin/control_flow.hpp"

namespace tercet::caffe {
namespace {

/// Gives the next states, h first, from the sum of all products and the last states.
using Cell = Values (*)(const LayerBuilder& build, Value sums, const Values& states);

/// Gives each step's h, then the last states.
Values run_steps(Layer& layer, std::int64_t gates, std::size_t state_count, Cell cell) {
  const LayerBuilder& build = layer.build;
  const Settings& group = layer.settings.group("recurrent_param");
  const std::int64_t units = group.count("num_output");
  const std::size_t given_states = group.flag("expose_hidden") ? state_count : 0;
  const Value flags = build.unsqueeze(layer.input(1), {2});
  layer.input(1 + given_states);

  const std::int64_t length = known_volume(layer.input(), 2);
  const Value weights = layer.kernel({gates * units, length}, length);
  Value sums =
      fully_connected(build, build.reshape(layer.input(), {0, 0, length}), weights, layer.offsets({gates * units}));
  if (layer.inputs.size() > 2 + given_states) {
    const std::int64_t size = known_volume(layer.input(2), 1);
    sums = build.add(
        sums, fully_connected(build, build.flatten(layer.input(2), 1), layer.kernel({gates * units, size}, size), {}));
  }
  const Value recurrent = layer.kernel({gates * units, units}, units);

  Values first(state_count, build.filled(build.concat({build.sizes(sums, {1}), build.integers({units})}, 0), f32, 0));
  for (std::size_t index = 0; index < given_states; ++index) {
    first[index] = build.squeeze(layer.input(layer.inputs.size() - given_states + index), {0});
  }
  const Layers names{layer.build.name};
  const Values results = add_loop(
      *layer.build.graph, names, build.size(sums, 0), {}, first, [&](BodyDraft& body, Value step, Values states) {
        const LayerBuilder inner(body.graph(), names);
        for (Value& state : states) state = inner.multiply(state, inner.gather(body.capture(flags), step, 0));
        const Value all =
            fully_connected(inner, states[0], body.capture(recurrent), inner.gather(body.capture(sums), step, 0));
        const Values next = cell(inner, all, states);
        return LoopStep{.carried = next, .pieces = {inner.unsqueeze(next[0], {0})}};
      });
  Values outputs{results.back()};
  for (std::size_t index = 0; index < given_states; ++index) outputs.push_back(build.unsqueeze(results[index], {0}));
  return outputs;
}

Values lstm(Layer& layer) {
  return run_steps(layer, 4, 2, [](const LayerBuilder& build, Value sums, const Values& states) {
    const std::int64_t units = known_size(sums, 1) / 4;
    const auto gate = [&](std::int64_t index, const Op& op) {
      return build(op, {build.slice(sums, 1, index * units, (index + 1) * units)});
    };
    const Value cell = build.add(build.multiply(gate(1, ops::Sigmoid), states[1]),
                                 build.multiply(gate(0, ops::Sigmoid), gate(3, ops::Tanh)));
    return Values{build.multiply(gate(2, ops::Sigmoid), build(ops::Tanh, {cell})), cell};
  });
}

Values rnn(Layer& layer) {
  Values outputs = run_steps(layer, 1, 1, [](const LayerBuilder& build, Value sums, const Values&) {
    return Values{build(ops::Tanh, {sums})};
  });
  const std::int64_t units = layer.settings.group("recurrent_param").count("num_output");
  const Value weights = layer.kernel({units, units}, units);
  outputs[0] = layer.build(ops::Tanh, {fully_connected(layer.build, outputs[0], weights, layer.offsets({units}))});
  return outputs;
}

constexpr LayerType types[] = {{"lstm", lstm}, {"rnn", rnn}};

}  // namespace

std::span<const LayerType> recurrent_layers() { return types; }

}  // namespace tercet::caffe
