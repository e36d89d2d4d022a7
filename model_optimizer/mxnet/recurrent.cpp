#include "tercet/plugin/recurrent.hpp"

#include "model_optimizer/mxnet/layer.hpp"

namespace tercet::mxnet {
namespace {

struct Mode {
  const Op* op;
  /// In MXNet's order, and in the op's.
  std::string_view gates, op_gates;
  const char* activations;
};

constexpr Mode modes[] = {{&ops::LSTMSequence, "ifco", "fico", "sigmoid,tanh,tanh"},
                          {&ops::GRUSequence, "rzh", "zrh", "sigmoid,tanh"},
                          {&ops::RNNSequence, "h", "h", "tanh"},
                          {&ops::RNNSequence, "h", "h", "relu"}};

/// One list holds each layer's and direction's two matrices, and then each one's two biases.
class Parameters {
 public:
  Parameters(const Layer& layer, const Mode& mode, std::int64_t units, std::int64_t directions, std::int64_t layers)
      : build_(layer.build), mode_(mode), rows_(std::ssize(mode.gates) * units), directions_(directions) {
    const Dim columns = Dim(known_size(layer.input(), 2) + units) + Dim(layers - 1) * (directions + 1) * units;
    next_bias_ = (columns * directions * rows_).value();
    all_ = layer.kernel(1, {(Dim(layers * directions * 2) * rows_ + next_bias_).value()}, 4 * units);
  }

  /// The next layer's weights on its input and on its state, each [directions, rows, columns].
  Values matrices(std::int64_t features, std::int64_t units) {
    return take(next_matrix_, {rows_, features}, {rows_, units});
  }
  Values biases() { return take(next_bias_, {rows_}, {rows_}); }

 private:
  Values take(std::int64_t& place, const Shape& first, const Shape& second) const {
    const std::int64_t length = element_count(first) + element_count(second);
    const Value block =
        build_.reshape(build_.slice(all_, 0, place, place + directions_ * length), {directions_, length});
    place += directions_ * length;
    const auto part = [&](std::int64_t start, Shape shape) {
      const Value flat = build_.slice(block, 1, start, start + element_count(shape));
      shape.insert(shape.begin(), directions_);
      return reorder_gates(build_, build_.reshape(flat, shape), 1, mode_.gates, mode_.op_gates);
    };
    return {part(0, first), part(element_count(first), second)};
  }

  const LayerBuilder& build_;
  const Mode& mode_;
  std::int64_t rows_, directions_;
  Value all_;
  std::int64_t next_matrix_ = 0;
  std::int64_t next_bias_ = 0;
};

}  // namespace

Values recurrent(const Layer& layer) {
  const auto& [build, settings, inputs, names, random] = layer;
  if (settings.has("projection_size") || settings.has("lstm_state_clip_min") || settings.flag("use_sequence_length")) {
    fail("projections, clipping and sequence lengths are not supported");
  }
  const Mode& mode = modes[settings.choice("mode", {"lstm", "gru", "rnn_tanh", "rnn_relu"})];
  const std::int64_t units = settings.count("state_size");
  const std::int64_t layers = settings.count("num_layers");
  const std::int64_t directions = settings.flag("bidirectional") ? 2 : 1;
  Parameters parameters(layer, mode, units, directions, layers);
  Attributes attributes{{"hidden_size", units},
                        {"direction", directions == 2 ? "bidirectional" : "forward"},
                        {"activations", mode.activations}};
  if (mode.op == &ops::GRUSequence) attributes.set("linear_before_reset", true);

  Value x = build.transpose(layer.input(), {1, 0, 2});
  std::vector<Values> last_states(mode.op == &ops::LSTMSequence ? 2 : 1);
  for (std::int64_t index = 0; index < layers; ++index) {
    Values operands{x};
    const Value zeros = zero_state(build, x, directions, units);
    for (std::size_t state = 2; state < 2 + last_states.size(); ++state) {
      // A first state that is neither stored nor fed is zero, and one for a batch of 1 serves any.
      const bool is_given = state < inputs.size() && inputs[state];
      const auto given = [&] { return build.slice(inputs[state], 0, index * directions, (index + 1) * directions); };
      operands.push_back(is_given ? build.add(zeros, build.transpose(given(), {1, 0, 2})) : zeros);
    }
    const Values matrices = parameters.matrices(known_size(x, 2), units);
    const Values biases = parameters.biases();
    const Value bias =
        mode.op == &ops::GRUSequence ? gru_biases(build, biases[0], biases[1], units) : build.add(biases[0], biases[1]);
    operands.insert(operands.end(), {full_lengths(build, x), matrices[0], matrices[1], bias});
    const Node& node = build.node(*mode.op, operands, attributes);
    x = build.reshape(build.transpose(node.output(), {0, 2, 1, 3}), {0, 0, directions * units});
    for (std::size_t state = 0; state < last_states.size(); ++state) {
      last_states[state].push_back(build.transpose(node.output(state + 1), {1, 0, 2}));
    }
  }
  Values results{build.transpose(x, {1, 0, 2})};
  for (const Values& states : last_states) results.push_back(build.concat(states, 0));
  return results;
}

}  // namespace tercet::mxnet
