#include <algorithm>
#include <array>
#include <map>

#include "core/graph/bodies.hpp"
#include "core/ops/joined_value.hpp"
#include "core/runtime/graph_stage.hpp"
#include "tercet/plugin/fail.hpp"

namespace tercet {
namespace {

using Counters = std::vector<LayerCounter>;

/// What running an If or a Loop needs of its node. It holds none of the bodies' weights.
struct Control {
  /// How messages about it start.
  std::string description;
  std::vector<std::unique_ptr<Stage>> bodies;
  /// Of an If: how many of the inputs go to the then branch.
  std::size_t then_inputs = 0;
  /// Of a Loop: the number of carried values, and the pieces of the joined ones.
  std::size_t carried = 0;
  std::vector<TensorInfo> pieces{};
  bool profiling = false;
};

class IfRunner final : public StageRunner {
 public:
  explicit IfRunner(const Control& control) : control_(control) {}

  void run(std::span<const Tensor> inputs, std::span<Tensor> outputs, const std::atomic<bool>& cancelled) override {
    taken_ = is_true(inputs.front()) ? 0 : 1;
    // A branch that is never taken costs a request no memory.
    if (!branches_[taken_]) branches_[taken_] = control_.bodies[taken_]->create_runner();
    branches_[taken_]->run(
        taken_ == 0 ? inputs.subspan(1, control_.then_inputs) : inputs.subspan(1 + control_.then_inputs), outputs,
        cancelled);
  }

  Counters counters() const override { return branches_[taken_] ? branches_[taken_]->counters() : Counters{}; }

 private:
  const Control& control_;
  std::array<std::unique_ptr<StageRunner>, 2> branches_;
  std::size_t taken_ = 0;
};

/// The counters of many iterations, with one for each kernel of the body.
class CounterTotals {
 public:
  void add(const Counters& counters, std::int64_t times) {
    std::map<std::string, std::size_t> seen;
    for (const LayerCounter& counter : counters) {
      const std::string name = counter.layers.front() + '\0' + counter.op + '\0' + counter.kernel;
      const auto [place, is_new] = places_.try_emplace({name, seen[name]++}, totals_.size());
      if (is_new) totals_.push_back(counter);
      accumulate(totals_[place->second], counter, is_new ? times - 1 : times);
    }
  }

  const Counters& totals() const { return totals_; }

 private:
  static void accumulate(LayerCounter& total, const LayerCounter& counter, std::int64_t times) {
    total.macs += counter.macs * times;
    total.time += counter.time * times;
    if (!total.overlay || !counter.overlay) return;
    total.overlay->cycles += counter.overlay->cycles * times;
    total.overlay->dram_bytes += counter.overlay->dram_bytes * times;
  }

  Counters totals_;
  std::map<std::pair<std::string, std::size_t>, std::size_t> places_;
};

class LoopRunner final : public StageRunner {
 public:
  explicit LoopRunner(const Control& control)
      : control_(control), body_(control.bodies.front()->create_runner()), joined_(control.pieces.size()) {
    results_.fill(std::vector<Tensor>(1 + control.carried + control.pieces.size()));
  }

  void run(std::span<const Tensor> inputs, std::span<Tensor> outputs, const std::atomic<bool>& cancelled) override {
    const std::size_t carried = control_.carried;
    const std::int64_t trips = inputs[0].data<std::int64_t>().front();
    operands_.resize(inputs.size() - 1);
    std::ranges::copy(inputs.subspan(2), operands_.begin() + 1);
    operands_.front() = iteration_;
    for (std::size_t index = 0; index < joined_.size(); ++index) joined_[index].reset(control_.pieces[index]);
    profile_ = {};

    bool goes_on = is_true(inputs[1]);
    for (count_ = 0; goes_on && count_ != trips; ++count_) {
      if (cancelled.load(std::memory_order_relaxed)) throw Cancelled();
      try {
        goes_on = step(cancelled);
      } catch (...) {
        rethrow_with_context(control_.description + ", iteration " + std::to_string(count_));
      }
    }
    for (std::size_t port = 0; port < carried; ++port) store_result(operands_[port + 1], outputs[port]);
    for (std::size_t index = 0; index < joined_.size(); ++index) {
      store_result(control_.pieces[index].type, joined_[index].shape(), joined_[index].bytes(),
                   outputs[carried + index]);
    }
  }

  /// Without profiling, the last iteration stands for all.
  Counters counters() const override {
    CounterTotals totals = profile_;
    if (!control_.profiling && count_ > 0) totals.add(body_->counters(), count_);
    return totals.totals();
  }

 private:
  bool step(const std::atomic<bool>& cancelled) {
    iteration_.data<std::int64_t>().front() = count_;
    std::vector<Tensor>& results = results_[count_ % 2];
    body_->run(operands_, results, cancelled);
    std::copy_n(results.begin() + 1, control_.carried, operands_.begin() + 1);
    for (std::size_t index = 0; index < joined_.size(); ++index) {
      joined_[index].append(results[1 + control_.carried + index]);
    }
    if (control_.profiling) profile_.add(body_->counters(), 1);
    return is_true(results.front());
  }

  const Control& control_;
  std::unique_ptr<StageRunner> body_;
  Tensor iteration_{i64, {}};
  std::int64_t count_ = 0;
  std::vector<Tensor> operands_;
  /// An iteration reads the one set and writes the other.
  std::array<std::vector<Tensor>, 2> results_;
  std::vector<JoinedValue> joined_;
  CounterTotals profile_;
};

/// Where a node's operands and results are among the ports of its part.
struct Wiring {
  /// By operand: a constant, or else null and the part's input.
  std::vector<Tensor> constants;
  std::vector<std::size_t> sources;
  /// By the part's output: the node's port. Several may share one.
  std::vector<std::size_t> ports;
  std::size_t result_count = 0;
};

class WiredRunner final : public StageRunner {
 public:
  WiredRunner(const Wiring& wiring, std::unique_ptr<StageRunner> node)
      : wiring_(wiring),
        node_(std::move(node)),
        operands_(wiring.constants),
        results_(wiring.result_count),
        first_outputs_(wiring.result_count) {
    for (std::size_t output = wiring.ports.size(); output-- > 0;) first_outputs_[wiring.ports[output]] = output;
  }

  void run(std::span<const Tensor> inputs, std::span<Tensor> outputs, const std::atomic<bool>& cancelled) override {
    for (std::size_t place = 0; place < operands_.size(); ++place) {
      if (!wiring_.constants[place]) operands_[place] = inputs[wiring_.sources[place]];
    }
    for (std::size_t output = outputs.size(); output-- > 0;) results_[wiring_.ports[output]] = outputs[output];
    node_->run(operands_, results_, cancelled);
    for (std::size_t output = 0; output < outputs.size(); ++output) {
      const std::size_t port = wiring_.ports[output];
      if (first_outputs_[port] == output) {
        outputs[output] = results_[port];
      } else {
        store_result(results_[port], outputs[output]);
      }
    }
  }

  Counters counters() const override { return node_->counters(); }

 private:
  const Wiring& wiring_;
  std::unique_ptr<StageRunner> node_;
  std::vector<Tensor> operands_;
  std::vector<Tensor> results_;
  /// By result: the output that it is written to directly.
  std::vector<std::size_t> first_outputs_;
};

class ControlStage final : public Stage {
 public:
  ControlStage(const Graph& part, std::vector<std::unique_ptr<Stage>> bodies, bool profiling) {
    const Node& node = *part.outputs().front().value.node;
    const Graph& body = *bodies_of(node).front().body;
    control_ = {
        .description = describe_layer(node.name(), node.op->name), .bodies = std::move(bodies), .profiling = profiling};
    if (node.is(ops::If)) {
      control_.then_inputs = body.inputs().size();
    } else {
      control_.carried = node.attributes.integer("carried");
      for (const GraphPort& piece : std::span(body.outputs()).subspan(1 + control_.carried)) {
        control_.pieces.push_back({piece.value.type(), piece.value.shape()});
      }
    }

    std::vector<std::size_t> places(part.value_count());
    for (std::size_t place = 0; place < part.inputs().size(); ++place) places[part.inputs()[place].value.id()] = place;
    for (const Value input : node.inputs) {
      wiring_.constants.push_back(input.known());
      wiring_.sources.push_back(places[input.id()]);
    }
    for (const GraphPort& output : part.outputs()) wiring_.ports.push_back(output.value.port);
    wiring_.result_count = node.outputs.size();
  }

  std::unique_ptr<StageRunner> create_runner() const override {
    if (control_.bodies.size() == 2)
      return std::make_unique<WiredRunner>(wiring_, std::make_unique<IfRunner>(control_));
    return std::make_unique<WiredRunner>(wiring_, std::make_unique<LoopRunner>(control_));
  }

 private:
  Control control_;
  Wiring wiring_;
};

}  // namespace

std::unique_ptr<Stage> make_control_stage(const Graph& part, std::vector<std::unique_ptr<Stage>> bodies,
                                          bool profiling) {
  return std::make_unique<ControlStage>(part, std::move(bodies), profiling);
}

}  // namespace tercet
