#pragma once

#include "plugins/cpu/chain.hpp"
#include "plugins/cpu/layers/kernels.hpp"
#include "plugins/cpu/simd/code_products.hpp"
#include "plugins/cpu/simd/codes.hpp"
#include "tercet/plugin/window.hpp"

// What the layers on codes of 8 bits share.
namespace tercet::cpu {

/// An IntegerProduct as one matrix product for each group.
Kernel integer_matrices(const Node& node, const Compilation& compilation);
/// For one input and one output in each group, on two axes.
Kernel integer_depthwise(const Node& node, const Compilation& compilation);

/// An IntegerProduct's weights and their zero points as i8, whichever type they have.
class SignedWeights {
 public:
  explicit SignedWeights(const Node& node);

  const Tensor& source() const { return source_; }
  std::int8_t operator[](Index place) const { return static_cast<std::int8_t>(codes_[place] ^ flip_); }
  /// By output channel. Empty if all are zero.
  const std::vector<std::int32_t>& zero_points() const { return zero_points_; }

 private:
  Tensor source_;
  const std::uint8_t* codes_;
  std::uint8_t flip_;
  std::vector<std::int32_t> zero_points_;
};

/// The current IntegerProduct's output as a matrix with a column for each channel, and the way there from its sums.
class SumsDestination {
 public:
  SumsDestination(Planner& planner, const Layout& layout);

  int input_zero_point(const Frame& frame) const { return *frame.at<std::uint8_t>(zero_point_); }
  /// For a kernel that makes codes itself, from this place on. It has no start if the layer does more than that.
  CodeOutput plain_codes(const Frame& frame, Index row, Index column) const;
  /// The rows of `sums` are padded to whole vectors.
  void write(const Frame& frame, const std::int32_t* sums, Index sums_stride, Span rows, Span columns) const;
  /// As `Destination::describe_rows`.
  RowKernel describe_rows(Index rows, Index matrix_rows = 1) const;

 private:
  struct Matrix {
    Address address;
    Index stride = 0;
  };

  Address zero_point_;
  Address scales_;
  Address biases_;
  Index columns_;
  std::optional<Destination> reals_;
  std::optional<Requantization> how_;
  Matrix codes_;
  std::optional<Matrix> residual_;
};

/// `RowKernel::reach` counts floats: these are the ones that hold some bytes.
inline Span floats_holding(Span bytes) {
  return {bytes.begin / Index{sizeof(float)}, ceil_div(bytes.end, sizeof(float))};
}

/// Sets the input's side of a kernel whose rows are the lines that a window gives on the image `x`.
void describe_code_lines(RowKernel& kernel, const View& x, const Window& window);

/// `source`, [batch, channels, spatial...], in a new tensor of this shape with its channels last, from `begin` on.
/// The rest is the scalar `fill`.
View pad_codes(Planner& planner, const View& source, const Ints& begin, const Shape& shape, const View& fill);

}  // namespace tercet::cpu
