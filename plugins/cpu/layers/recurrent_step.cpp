#include "plugins/cpu/layers/recurrent_step.hpp"

#include <algorithm>

#include "plugins/cpu/simd/gemm.hpp"
#include "tercet/plugin/fail.hpp"

namespace tercet::cpu {
namespace {

/// A shorter sum costs less than fetching it from the core that made it.
constexpr Index least_shared_features = 192;

class GroupRun {
 public:
  GroupRun(const RecurrentStep& step, const Frame& frame, Index index, Index threads)
      : step_(step),
        frame_(frame),
        group_(step.groups[index]),
        threads_(threads),
        width_(step.width()),
        sums_(frame.at(step.sums.address) + index * step.sums.strides[0]),
        h_(frame.at(step.states.address) + index * step.states.strides[0]),
        next_h_(h_ + step.states.strides[1]),
        extra_(next_h_ + step.states.strides[1]) {}

  void run() {
    const Index steps = start();
    for (Index done = 0; done < steps; done += step_.chunk_steps) {
      const Index count = std::min(step_.chunk_steps, steps - done);
      const Index first = group_.backward ? steps - done - count : done;
      project(first, count);
      for (Index turn = 0; turn < count; ++turn) {
        const Index place = group_.backward ? count - 1 - turn : turn;
        advance(first + place, sums_ + place * group_.rows * step_.gate_count * width_);
      }
    }
    for (std::size_t state = 0; state < step_.last_states.size(); ++state) {
      for (Index row = 0; row < group_.rows; ++row) {
        std::copy_n((state == 0 ? h_ : extra_) + row * width_, step_.units(), row_of(step_.last_states[state], row));
      }
    }
  }

 private:
  float* row_of(const View& view, Index row) const {
    return frame_.at(view.address) + (group_.first + row) * view.strides[0] + group_.direction * view.strides[1];
  }
  float* y_at(Index row, Index time) const { return row_of(step_.y, row) + time * step_.y.strides[2]; }

  Index length_of(Index row) const {
    const View& lengths = step_.lengths;
    const Index place = (group_.first + row) * lengths.strides[0];
    return lengths.type == i32 ? frame_.at<std::int32_t>(lengths.address)[place]
                               : frame_.at<Index>(lengths.address)[place];
  }

  /// Loads the states, clears the outputs past each length, and gives the longest.
  Index start() {
    std::fill_n(h_, step_.states.strides[0], 0.F);
    Index longest = 0;
    for (Index row = 0; row < group_.rows; ++row) {
      const Index length = length_of(row);
      if (length < 0 || length > step_.steps())
        fail("a sequence has length {}, but there are {} steps", length, step_.steps());
      longest = std::max(longest, length);
      for (Index time = length; time < step_.steps(); ++time) std::fill_n(y_at(row, time), step_.units(), 0.F);
      for (std::size_t state = 0; state < step_.first_states.size(); ++state) {
        std::copy_n(row_of(step_.first_states[state], row), step_.units(), (state == 0 ? h_ : extra_) + row * width_);
      }
    }
    return longest;
  }

  /// A thread always has the same panels. It takes them in the other order each time, so that it starts on the
  /// weights that are still in its cache.
  template <class Work>
  void for_panels(bool is_shared, const Work& work) {
    const Index panels = step_.panels.count();
    const Index parts = is_shared ? std::min(threads_, panels) : 1;
    frame_.workers.for_each(parts, [&](Index part, int /*worker*/) {
      const Index begin = panels * part / parts;
      const Index end = panels * (part + 1) / parts;
      for (Index panel = begin; panel < end; ++panel) work(descends_ ? begin + end - 1 - panel : panel);
    });
    descends_ = !descends_;
  }

  const float* panel_of(Address weights, Index depth, Index gate, Index panel) const {
    const Index matrix = group_.direction * step_.gate_count + gate;
    return frame_.at(weights) + (matrix * width_ + step_.panels.first_column(panel)) * depth;
  }

  const float* biases_of(Index block, Index panel) const {
    const Index blocks = step_.gate_count + (step_.gates.step == GateStep::gru_after_product ? 1 : 0);
    return frame_.at(step_.biases) + (group_.direction * blocks + block) * step_.units() +
           step_.panels.first_column(panel);
  }

  void project(Index first, Index count) {
    const Index rows = count * group_.rows;
    const Index stride = step_.gate_count * width_;
    const float* const x = frame_.at(step_.x.address) + first * step_.x.strides[1];
    for_panels(step_.shares_steps ||
                   (step_.features() >= least_shared_features && rows * stride * step_.features() >= least_shared_macs),
               [&](Index panel) {
                 for (Index gate = 0; gate < step_.gate_count; ++gate) {
                   multiply_panel({.a = x,
                                   .row_offsets = group_.x_offsets.data(),
                                   .depth_offsets = step_.x_depth.data(),
                                   .b = panel_of(step_.weights, step_.features(), gate, panel),
                                   .c = sums_ + gate * width_ + step_.panels.first_column(panel),
                                   .c_stride = stride,
                                   .rows = rows,
                                   .columns = step_.panels.columns(panel),
                                   .depth = step_.features(),
                                   .finish = {.bias = biases_of(gate, panel)}});
                 }
               });
  }

  /// Adds a gate's product with `state` to the sums, or else leaves it where the reset gate finds it.
  void recur(const float* state, Index gate, Index panel, float* sums) const {
    const bool is_apart = gate == 2 && step_.gates.step == GateStep::gru_after_product;
    multiply_panel({.a = state,
                    .row_offsets = step_.state_rows.data(),
                    .depth_offsets = step_.state_depth.data(),
                    .b = panel_of(step_.recurrent_weights, step_.units(), gate, panel),
                    .c = (is_apart ? extra_ : sums + gate * width_) + step_.panels.first_column(panel),
                    .c_stride = is_apart ? width_ : step_.gate_count * width_,
                    .rows = group_.rows,
                    .columns = step_.panels.columns(panel),
                    .depth = step_.units(),
                    .accumulate = !is_apart,
                    .finish = {.bias = is_apart ? biases_of(3, panel) : nullptr}});
  }

  /// A sequence that has no such step keeps its state.
  void open_gates(GateStep kind, Index time, Index panel, const float* sums) const {
    const Index column = step_.panels.first_column(panel);
    GateRow gates = step_.gates;
    gates.step = kind;
    gates.gate_stride = width_;
    gates.units = step_.panels.columns(panel);
    for (Index row = 0; row < group_.rows; ++row) {
      const Index place = row * width_ + column;
      if (time >= length_of(row)) {
        std::copy_n(h_ + place, gates.units, next_h_ + place);
        continue;
      }
      gates.sums = sums + row * step_.gate_count * width_ + column;
      gates.h = h_ + place;
      gates.next_h = next_h_ + place;
      gates.extra = extra_ + place;
      gates.y = y_at(row, time) + column;
      apply_gates(gates);
    }
  }

  void advance(Index time, float* sums) {
    const auto phase = [&](GateStep kind, const float* state, Index first_gate, Index end_gate) {
      for_panels(step_.shares_steps, [&](Index panel) {
        for (Index gate = first_gate; gate < end_gate; ++gate) {
          recur(state, descends_ ? first_gate + end_gate - 1 - gate : gate, panel, sums);
        }
        open_gates(kind, time, panel, sums);
      });
    };
    if (step_.gates.step == GateStep::gru_after_reset) {
      phase(GateStep::gru_reset, h_, 0, 2);
      phase(GateStep::gru_after_reset, extra_, 2, 3);
    } else {
      phase(step_.gates.step, h_, 0, step_.gate_count);
    }
    std::swap(h_, next_h_);
  }

  const RecurrentStep& step_;
  const Frame& frame_;
  const SequenceGroup& group_;
  Index threads_;
  Index width_;
  float* sums_;
  float* h_;
  float* next_h_;
  float* extra_;
  bool descends_ = false;
};

}  // namespace

void RecurrentStep::operator()(const Frame& frame) const {
  const bool shares_groups =
      !shares_steps && groups.size() > 1 && y.size() * gate_count * (features() + units()) >= least_shared_macs;
  if (shares_groups) {
    frame.workers.for_each(std::ssize(groups), [&](Index index, int) { GroupRun(*this, frame, index, 1).run(); });
    return;
  }
  for (Index index = 0; index < std::ssize(groups); ++index) GroupRun(*this, frame, index, frame.workers.count()).run();
}

}  // namespace tercet::cpu
