#pragma once

#include <span>

#include "plugins/cpu/simd/arithmetic.hpp"

// Makes the scaled operands of a product. Term k of A is multiplied by a factor, and that of B divided by it, so that
// every row of B is about as large as any other: what then decides a row's scale is what weighs most in its results.
namespace tercet::cpu {

/// Terms of a sum that lie side by side in A.
struct Run {
  Index offset;
  Index size;
};

struct RowScaling {
  ScaledSum sum;
  /// Row i is these runs, one after another, from `a + row_offsets[i]`.
  const float* a;
  const Index* row_offsets;
  Index rows;
  std::span<const Run> runs;
  /// One for each term, and then a vector of any finite numbers.
  const float* factors;
  /// Each row takes `sum.row_stride()` words. As integers, one that is not finite gives NaNs in all its results.
  float* out;
  Index out_stride;
};
/// Gives whether all rows are finite.
bool scale_rows(const RowScaling& job);

/// `sum.terms` rows of B, each of whole vectors.
struct PlainPanel {
  ScaledSum sum;
  const float* weights;
  Index width;
};

/// Adds to `row_sizes` each row's magnitudes, with the columns brought to one size. Gives how many weights are far
/// smaller than their column's. With an infinity or a NaN among the weights, some sizes are not finite.
Index survey_panel(const PlainPanel& panel, float* row_sizes);

/// Writes `sum.stored_words()` rows of the panel's width. The weights of a term whose factor is zero must be zero.
void scale_panel(const PlainPanel& panel, const float* factors, float* out);

}  // namespace tercet::cpu
