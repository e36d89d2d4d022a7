#pragma once

#include "plugins/fpga_dla/compiler/lowering/sweep_builder.hpp"

// One step of a recurrent layer. The overlay has one table, so every gate goes through tanh: a sigmoid of x is half of
// 1 + tanh(x / 2). The 1 is an eltwise operand, and the Pool block halves the product that uses the gate.
namespace tercet::fpga {

/// What one direction of a recurrent layer needs, for one image.
struct CellSize {
  /// In filter slots: of all its products, and of the longest sum.
  std::int64_t filter_slots = 0;
  std::int64_t longest_sum = 0;
  /// Of the buffer, for the largest sweep.
  std::int64_t words = 0;
};

CellSize size_of_cell(const Architecture& architecture, const Node& node);

/// One direction of a recurrent layer. Step t of a run reads column t of `inputs` and of `hidden`, which lie side by
/// side so that one product covers both, and writes column t + 1 of `hidden`.
class Cell {
 public:
  Cell(SweepBuilder& builder, const Node& node, std::int64_t direction, const FeatureMap& x);

  std::int64_t longest_run() const { return inputs_.view.width - 1; }
  const FeatureMap& inputs() const { return inputs_; }
  const FeatureMap& hidden() const { return hidden_; }
  /// In the order of the layer's ports, with their values in the first column.
  std::vector<FeatureMap> states() const;

  void step(std::int64_t column);

 private:
  /// Some blocks at one column. Those of the work storages have no other.
  struct Place {
    View view;
    std::int64_t column = 0;
  };
  /// A gate of the source layer: the blocks of its weights and its biases, and a factor for their sum.
  struct Gate {
    std::int64_t weights;
    std::int64_t biases;
    double scale;
  };
  /// Which of the layer's two matrices a product uses, in the order that it reads their inputs.
  enum class Reads : std::uint8_t { hidden_then_input, input_then_hidden, input, hidden };
  /// What the crossbar does, in its order.
  struct Tail {
    bool tanh = false;
    Eltwise eltwise = Eltwise::bypass;
    Place operand{};
    bool halves = false;
  };

  /// The work storage from so many times the units on.
  Place work(std::int64_t part) const;
  /// Sets each part of the work storage that `offsets` begins at to that number in all its units.
  void fill_offsets(const Reals& offsets);
  Sweep sweep_of(Place from, std::int64_t parts, const Tail& tail, Place to) const;
  void pass(Place from, std::int64_t parts, const Tail& tail, Place to);
  void multiply(Place from, Reads reads, const std::vector<Gate>& gates, const Tail& tail, Place to);
  void lstm_step(Place h, Place next);
  void gru_step(Place h, Place next);

  SweepBuilder& builder_;
  const Node& node_;
  std::int64_t direction_;
  Ints unit_lanes_;
  std::int64_t unit_blocks_;
  std::shared_ptr<const Lanes> tanh_;
  FeatureMap hidden_;
  FeatureMap inputs_;
  FeatureMap work_;
  /// The sweep of each product in the first step, and how many of them the present step has had.
  std::vector<std::size_t> first_products_;
  std::size_t products_ = 0;
};

}  // namespace tercet::fpga
