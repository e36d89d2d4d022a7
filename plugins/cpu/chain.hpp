#pragma once

#include "plugins/cpu/loop_nest.hpp"
#include "plugins/cpu/planner.hpp"

// Elementwise ops on f32: applied by the kernel before them while its results are in cache, or in a step of their own.
namespace tercet::cpu {

/// The output and the chain's start take two operands of a loop nest.
inline constexpr std::size_t max_links = LoopNest::max_operands - 2;

/// The node as a link whose chain comes in by input `place`; none if it cannot be one.
std::optional<Link> as_link(const Node& node, std::size_t place);

/// The order for an elementwise result: that of its largest operand, among which the first wins a tie.
Order leading_order(std::span<const View> views, const Shape& shape);

/// Adds steps for the current layer's links.
void plan_chain(Planner& planner);

/// The current layer's output as a matrix, with the links that its kernel is to apply.
class Destination {
 public:
  /// With `in_registers`, the kernel takes a `Finish`, and that gets the links that it can express.
  Destination(Planner& planner, const Layout& layout, bool in_registers = true);

  Index stride() const { return stride_; }
  float* at(const Frame& frame, Index row, Index column) const { return frame.at(address_) + row * stride_ + column; }
  /// For results from this place on.
  Finish finish(const Frame& frame, Index row, Index column) const;
  /// Applies the links that `finish` leaves, to a block that has been written. Its rows are `step` apart.
  void complete(const Frame& frame, Index row, Index column, Index rows, Index columns, Index step = 1) const;
  bool has_links_left() const { return !links_.empty(); }

  /// The output's side of a `RowKernel`, each of whose rows is `matrix_rows` of these, and the links' cycles.
  RowKernel describe_rows(Index rows, Index matrix_rows = 1) const;

 private:
  struct Operand {
    Address address;
    Index row_stride = 0;
    Index column_stride = 1;
  };
  struct PlacedLink {
    const Link* link;
    Operand operand;
  };

  bool place_links(Planner& planner, const Layout& layout);
  void move_links_to_registers();

  Address address_;
  Index stride_ = 0;
  Index columns_ = 0;
  std::optional<Operand> bias_;
  std::optional<Operand> residual_;
  Finish bounds_;
  std::vector<PlacedLink> links_;
};

}  // namespace tercet::cpu
