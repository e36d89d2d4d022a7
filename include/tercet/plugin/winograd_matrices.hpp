#pragma once

#include <array>

// Winograd's matrices by the Cook-Toom construction, on the points 0, then pairs +p and -p, then infinity.
// The two points of a pair share the even and the odd half of each sum, which halves the work of a transform.
namespace tercet {

/// The finite points. Pairs near a number and its reciprocal keep the rounding error lowest.
template <int Side>
constexpr std::array<double, Side - 1> winograd_points() {
  if constexpr (Side == 4) return {0, 1, -1};
  if constexpr (Side == 6) return {0, 0.625, -0.625, 1.5, -1.5};
}

template <int Rows, int Columns>
using FixedMatrix = std::array<std::array<float, Columns>, Rows>;

/// Row i holds the coefficients of the product of (x - p) over all finite points but the i-th.
template <int Side>
constexpr FixedMatrix<Side, Side> input_matrix() {
  constexpr auto points = winograd_points<Side>();
  FixedMatrix<Side, Side> matrix{};
  for (int row = 0; row < Side; ++row) {
    std::array<double, Side> product{1};
    for (int other = 0; other < Side - 1; ++other) {
      if (other == row) continue;
      for (int k = Side - 1; k >= 0; --k) product[k] = (k > 0 ? product[k - 1] : 0) - points[other] * product[k];
    }
    for (int k = 0; k < Side; ++k) matrix[row][k] = static_cast<float>(product[k]);
  }
  return matrix;
}

/// Row i evaluates a polynomial of `Terms` coefficients at the i-th point. With `divided`, that is over the product
/// of the point's distances to the others: the filter's matrix. Without, it is the output's matrix, transposed.
template <int Side, int Terms>
constexpr FixedMatrix<Side, Terms> evaluation_matrix(bool divided) {
  constexpr auto points = winograd_points<Side>();
  FixedMatrix<Side, Terms> matrix{};
  for (int row = 0; row < Side - 1; ++row) {
    double value = 1;
    for (int other = 0; divided && other < Side - 1; ++other) {
      if (other != row) value /= points[row] - points[other];
    }
    for (int k = 0; k < Terms; ++k, value *= points[row]) matrix[row][k] = static_cast<float>(value);
  }
  matrix[Side - 1][Terms - 1] = 1;
  return matrix;
}

}  // namespace tercet
