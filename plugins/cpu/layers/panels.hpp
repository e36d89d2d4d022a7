#pragma once

#include <vector>

#include "plugins/cpu/layers/kernels.hpp"
#include "plugins/cpu/planner.hpp"

// The right-hand matrices of products, in the form that `multiply_panel` reads.
namespace tercet::cpu {

/// A matrix's columns, cut into panels of nearly equal width. A packed matrix is its panels one after another.
class Panels {
 public:
  /// Where it costs nothing, the number of panels is a multiple of `threads`.
  explicit Panels(Index columns, int threads = 1, Index most_vectors = vector_unit().panel_vectors);

  Index count() const { return count_; }
  Index first_column(Index panel) const { return vectors_ * panel / count_ * lanes_; }
  Index columns(Index panel) const { return std::min(first_column(panel + 1), columns_) - first_column(panel); }
  /// With the padding to whole vectors.
  Index width(Index panel) const { return first_column(panel + 1) - first_column(panel); }
  Index widest() const { return ceil_div(vectors_, count_) * lanes_; }
  Index total_columns() const { return columns_; }
  Index total_width() const { return vectors_ * lanes_; }

 private:
  Index columns_;
  Index lanes_;
  Index vectors_;
  Index count_;
};

/// A matrix before packing. Its row `tap * channels + channel` is at `channel * channel_stride + tap`.
struct MatrixSource {
  Index channels;
  Index channel_stride;
  Index column_stride;
  Index taps = 1;

  Index depth() const { return channels * taps; }
};

void pack_panel(const MatrixSource& source, const float* matrix, const Panels& panels, Index panel, float* to);

/// Matrices of one size, which are packed one after another.
struct Packing {
  MatrixSource source;
  Panels panels;
  /// Where each matrix starts before packing.
  std::vector<Index> starts{0};

  Index packed_size() const { return source.depth() * panels.total_width(); }
  /// Now, for a constant.
  Tensor pack(const Tensor& weights, const Compilation& compilation) const;
  /// In a step of the plan, for what is computed.
  Address plan(Planner& planner, Address matrices) const;
};

}  // namespace tercet::cpu
