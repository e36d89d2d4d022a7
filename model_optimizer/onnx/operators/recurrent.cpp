// RNN, GRU and LSTM. What the sequence ops cannot express becomes a loop.
#include "tercet/plugin/recurrent.hpp"

#include <algorithm>

#include "model_optimizer/common/elementwise.hpp"
#include "model_optimizer/onnx/operators.hpp"
#include "tercet/plugin/composites.hpp"
#include "tercet/plugin/control_flow.hpp"
#include "tercet/plugin/text.hpp"

namespace tercet::onnx {
namespace {

struct Activation {
  /// In lower case.
  std::string name;
  double alpha = 0;
  double beta = 0;

  bool is_plain() const { return name == "sigmoid" || name == "tanh" || name == "relu"; }

  Value operator()(const LayerBuilder& build, Value x) const {
    if (is_plain()) return build(name == "sigmoid" ? ops::Sigmoid : name == "tanh" ? ops::Tanh : ops::Relu, {x});
    if (name == "affine") return build.add(build.multiply(x, alpha), beta);
    if (name == "leakyrelu") return build.apply(ops::PRelu, x, alpha);
    if (name == "thresholdedrelu") return build.select(build.apply(ops::Greater, x, alpha), x, 0.0);
    if (name == "scaledtanh") return build.multiply(build(ops::Tanh, {build.multiply(x, beta)}), alpha);
    if (name == "hardsigmoid") return hard_sigmoid(build, x, alpha, beta);
    if (name == "elu") return build(ops::Elu, {x}, {{"alpha", alpha}});
    if (name == "softsign") return build(ops::SoftSign, {x});
    if (name == "softplus") return build(ops::SoftPlus, {x});
    fail("activation '{}' is not supported", name);
  }
};

/// For each direction, as many as `defaults` has. Each takes the next of the parameters that it needs.
std::vector<Activation> read_activations(const Layer& layer, std::string_view defaults, std::int64_t directions) {
  static const std::map<std::string, Reals> parameters{{"affine", {1, 0}},          {"leakyrelu", {0.01}},
                                                       {"thresholdedrelu", {1}},    {"scaledtanh", {1, 1}},
                                                       {"hardsigmoid", {0.2, 0.5}}, {"elu", {1}}};
  const std::vector<std::string_view> usual = split_list(defaults);
  std::vector<std::string> names;
  if (layer.has("activations")) names = layer.texts("activations");
  const std::size_t count = usual.size() * directions;
  if (!names.empty() && names.size() < count) fail("it has {} activations, but needs {}", names.size(), count);
  const auto reversed = [&](std::string_view name) {
    Reals list = layer.has(name) ? to_reals(layer.reals(name)) : Reals{};
    std::ranges::reverse(list);
    return list;
  };
  const auto take = [](Reals& list, double fallback) {
    if (list.empty()) return fallback;
    const double next = list.back();
    list.pop_back();
    return next;
  };
  Reals alphas = reversed("activation_alpha");
  Reals betas = reversed("activation_beta");
  std::vector<Activation> activations(count);
  for (std::size_t index = 0; index < count; ++index) {
    Activation& activation = activations[index];
    activation.name = lower_case(names.empty() ? usual[index % usual.size()] : names[index]);
    const auto found = parameters.find(activation.name);
    if (found == parameters.end()) continue;
    activation.alpha = take(alphas, found->second[0]);
    if (found->second.size() == 2) activation.beta = take(betas, found->second[1]);
  }
  return activations;
}

struct Kind {
  const Op& op;
  /// In ONNX's order, and in ours.
  std::string_view source_gates, gates;
  std::string_view activations;
};

/// A layer's operands, with the batch first and the gates in our order.
class RecurrentLayer {
 public:
  RecurrentLayer(const Layer& layer, const Kind& kind)
      : layer_(layer),
        build_(layer.build),
        kind_(kind),
        direction_(layer.text("direction", "forward")),
        directions_(direction_ == "bidirectional" ? 2 : 1),
        batch_first_(layer.flag("layout")),
        linear_before_reset_(layer.flag("linear_before_reset")),
        clip_(layer.real("clip", 0)),
        activations_(read_activations(layer, kind.activations, directions_)) {
    for (const std::size_t place : {0, 1, 2}) {
      if (layer.input(place).rank() != 3)
        fail("input {} must have rank 3, not shape {}", place, to_string(layer.input(place).shape()));
    }
    units_ = layer.has("hidden_size") ? layer.integer("hidden_size") : layer.input(2).shape()[2].value();
    if (units_ < 1 || units_ > max_elements) fail("hidden_size cannot be {}", units_);
    x_ = batch_first_ ? layer.input(0) : build_.transpose(layer.input(0), {1, 0, 2});
    weights_ = reordered(layer.input(1));
    recurrent_weights_ = reordered(layer.input(2));
    read_biases();
    for (std::size_t place = 5; place < (is(ops::LSTMSequence) ? 7 : 6); ++place) {
      const Value given = layer.optional_input(place);
      states_.push_back(given ? in_other_layout(given) : zero_state(build_, x_, directions_, units_));
    }
  }

  Outputs translate() const {
    Outputs outputs = fits_sequence_op() ? as_sequence_op() : as_loops();
    outputs[0] = build_.transpose(outputs[0], batch_first_ ? Ints{0, 2, 1, 3} : Ints{2, 1, 0, 3});
    for (Value& state : std::span(outputs).subspan(1)) state = in_other_layout(state);
    return outputs;
  }

 private:
  bool is(const Op& op) const { return &kind_.op == &op; }
  std::int64_t gate_count() const { return std::ssize(kind_.gates); }
  Value in_other_layout(Value state) const { return batch_first_ ? state : build_.transpose(state, {1, 0, 2}); }
  Value reordered(Value weights) const { return reorder_gates(build_, weights, 1, kind_.source_gates, kind_.gates); }
  Value blocks(const LayerBuilder& build, Value x, std::int64_t first, std::int64_t count = 1,
               std::int64_t axis = -1) const {
    return build.slice(x, axis, first * units_, (first + count) * units_);
  }

  /// ONNX has one set of biases for the input and one for the state. They add up, but for GRU's last.
  void read_biases() {
    const std::int64_t gates = gate_count();
    const Value given = layer_.optional_input(3)
                            ? layer_.input(3)
                            : build_.filled(build_.integers({directions_, 2 * gates * units_}), x_.type(), 0);
    if (!compatible(given.shape(), {directions_, 2 * gates * units_})) {
      fail("the biases must have shape [{},{}], not {}", directions_, 2 * gates * units_, to_string(given.shape()));
    }
    const Value on_input = blocks(build_, given, 0, gates);
    const Value on_state = blocks(build_, given, gates, gates);
    biases_ = linear_before_reset_ ? gru_biases(build_, on_input, on_state, units_)
                                   : reordered(build_.add(on_input, on_state));
  }

  Value peepholes() const {
    const Tensor fixed = layer_.fixed(layer_.optional_input(7));
    const bool is_zero = fixed && std::ranges::all_of(to_reals(fixed), [](double weight) { return weight == 0; });
    return is_zero ? Value{} : layer_.optional_input(7);
  }

  bool fits_sequence_op() const {
    const std::size_t each = activations_.size() / directions_;
    for (std::size_t index = 0; index < activations_.size(); ++index) {
      if (!activations_[index].is_plain() || activations_[index].name != activations_[index % each].name) return false;
    }
    return !peepholes() && !layer_.flag("input_forget");
  }

  Outputs as_sequence_op() const {
    std::string names;
    for (const Activation& activation : std::span(activations_).first(activations_.size() / directions_)) {
      names += (names.empty() ? "" : ",") + activation.name;
    }
    Attributes attributes{{"hidden_size", units_}, {"direction", direction_}, {"activations", names}, {"clip", clip_}};
    if (linear_before_reset_) attributes.set("linear_before_reset", true);
    Outputs inputs{x_};
    inputs.insert(inputs.end(), states_.begin(), states_.end());
    inputs.insert(inputs.end(), {layer_.optional_input(4) ? layer_.input(4) : full_lengths(build_, x_), weights_,
                                 recurrent_weights_, biases_});
    return outputs_of(build_.node(kind_.op, inputs, attributes));
  }

  Outputs as_loops() const {
    std::vector<Outputs> parts(1 + states_.size());
    for (std::int64_t direction = 0; direction < directions_; ++direction) {
      const Outputs results = as_loop(direction);
      for (std::size_t port = 0; port < parts.size(); ++port) parts[port].push_back(results[port]);
    }
    Outputs outputs;
    for (const Outputs& part : parts) outputs.push_back(stack_along(build_, part, 1));
    return outputs;
  }

  /// The outputs of one direction, without that axis. A sequence that is not at one of its steps keeps its state.
  Outputs as_loop(std::int64_t direction) const {
    const bool backward = direction == 1 || direction_ == "reverse";
    const Value place = build_.integer(direction);
    const Value products = build_(ops::MatMul, {x_, build_.gather(weights_, place, 0)}, {{"transpose_b", true}});
    const Value sums = build_.add(products, blocks(build_, build_.gather(biases_, place, 0), 0, gate_count()));
    Outputs initial = states_;
    for (Value& state : initial) state = build_.gather(state, place, 1);
    const Value steps = build_.size(x_, 1);

    const auto step = [&](BodyDraft& draft, Value iteration, const Outputs& states) {
      const LayerBuilder build(draft.graph(), {layer_.full_name});
      const Value time = backward ? build.subtract(build.subtract(draft.capture(steps), iteration), 1.0) : iteration;
      Outputs next = advance(build, draft, direction, build.gather(draft.capture(sums), time, 1), states);
      Value y = next.front();
      if (const Value lengths = layer_.optional_input(4)) {
        const Value is_active =
            build.unsqueeze(build(ops::Less, {time, build.convert(draft.capture(lengths), i64)}), {1});
        y = build.select(is_active, y, 0.0);
        for (std::size_t index = 0; index < next.size(); ++index)
          next[index] = build.select(is_active, next[index], states[index]);
      }
      return LoopStep{.carried = next, .pieces = {build.unsqueeze(y, {0})}};
    };
    Outputs results = add_loop(layer_.destination, {layer_.full_name}, steps, {}, initial, step);
    std::ranges::rotate(results, results.end() - 1);
    results[0] = build_.transpose(backward ? build_.reverse(results[0], 0) : results[0], {1, 0, 2});
    return results;
  }

  /// The next states. `sums` are the biases plus the products with the input.
  Outputs advance(const LayerBuilder& build, BodyDraft& draft, std::int64_t direction, Value sums,
                  const Outputs& states) const {
    const auto own = [&](Value both) { return build.gather(draft.capture(both), build.integer(direction), 0); };
    const auto recur = [&](Value state, std::int64_t first, std::int64_t count) {
      return build(ops::MatMul, {state, blocks(build, own(recurrent_weights_), first, count, 0)},
                   {{"transpose_b", true}});
    };
    const std::span activations = std::span(activations_).subspan(direction * activations_.size() / directions_);
    const auto gate = [&](std::size_t which, Value sum) {
      return activations[which](build, clip_ > 0 ? clamp_between(build, sum, -clip_, clip_) : sum);
    };
    const Value h = states.front();
    if (is(ops::RNNSequence)) return {gate(0, build.add(sums, recur(h, 0, 1)))};

    if (is(ops::GRUSequence)) {
      const Value gates = gate(0, build.add(blocks(build, sums, 0, 2), recur(h, 0, 2)));
      const Value kept = blocks(build, gates, 0);
      const Value reset = blocks(build, gates, 1);
      const Value remembered = linear_before_reset_
                                   ? build.multiply(reset, build.add(recur(h, 2, 1), blocks(build, own(biases_), 3)))
                                   : recur(build.multiply(reset, h), 2, 1);
      const Value fresh = gate(1, build.add(blocks(build, sums, 2), remembered));
      return {build.add(build.multiply(build.subtract(1.0, kept), fresh), build.multiply(kept, h))};
    }

    sums = build.add(sums, recur(h, 0, 4));
    // The peepholes are in the order i, o, f.
    const auto peeping = [&](std::int64_t block, std::int64_t peephole, Value cell) {
      const Value sum = blocks(build, sums, block);
      return gate(0,
                  peepholes() ? build.add(sum, build.multiply(cell, blocks(build, own(peepholes()), peephole))) : sum);
    };
    const Value input = peeping(1, 0, states[1]);
    const Value forget = layer_.flag("input_forget") ? build.subtract(1.0, input) : peeping(0, 2, states[1]);
    const Value cell =
        build.add(build.multiply(forget, states[1]), build.multiply(input, gate(1, blocks(build, sums, 2))));
    return {build.multiply(peeping(3, 1, cell), activations[2](build, cell)), cell};
  }

  const Layer& layer_;
  const LayerBuilder& build_;
  const Kind& kind_;
  std::string direction_;
  std::int64_t directions_;
  bool batch_first_;
  bool linear_before_reset_;
  double clip_;
  std::vector<Activation> activations_;
  std::int64_t units_ = 0;
  Value x_, weights_, recurrent_weights_, biases_;
  Outputs states_;
};

Outputs rnn(const Layer& layer) { return RecurrentLayer(layer, {ops::RNNSequence, "i", "i", "tanh"}).translate(); }

Outputs gru(const Layer& layer) {
  return RecurrentLayer(layer, {ops::GRUSequence, "zrh", "zrh", "sigmoid,tanh"}).translate();
}

Outputs lstm(const Layer& layer) {
  return RecurrentLayer(layer, {ops::LSTMSequence, "iofc", "fico", "sigmoid,tanh,tanh"}).translate();
}

constexpr Operator operators[] = {
    {"GRU", gru, 6,
     "activation_alpha activation_beta activations clip direction=forward|reverse|bidirectional hidden_size layout "
     "linear_before_reset"},
    {"LSTM", lstm, 8,
     "activation_alpha activation_beta activations clip direction=forward|reverse|bidirectional hidden_size layout "
     "input_forget"},
    {"RNN", rnn, 6,
     "activation_alpha activation_beta activations clip direction=forward|reverse|bidirectional hidden_size layout"},
};

}  // namespace

Operators recurrent_operators() { return operators; }

}  // namespace tercet::onnx
