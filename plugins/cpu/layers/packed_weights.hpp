#pragma once

#include "plugins/cpu/layers/panels.hpp"
#include "plugins/cpu/simd/gemm.hpp"

// Constant right-hand matrices, packed for any arithmetic.
namespace tercet::cpu {

/// The most terms of a plain sum that one call of `multiply_panel` is given.
inline constexpr Index max_block_depth = 1024;

/// Where the parts of one packed matrix lie, in words. Its depth is cut into blocks, each a sum of its own.
/// A scaled matrix starts with its terms' factors; then come the panels, each with its blocks one after another.
class PanelLayout {
 public:
  /// With blocks as long as the arithmetic allows. A plain matrix lies the same for any blocks.
  PanelLayout(Arithmetic arithmetic, Panels panels, Index depth, Index most_plain_terms = max_block_depth);
  /// With blocks of so many terms, which divides the depth.
  static PanelLayout in_blocks(Arithmetic arithmetic, Panels panels, Index depth, Index terms);
  /// For the planes of Winograd's transform: each is a block, and all have the same factors.
  static PanelLayout of_planes(Arithmetic arithmetic, Panels panels, Index planes, Index channels);

  Arithmetic arithmetic() const { return arithmetic_; }
  bool is_scaled() const { return arithmetic_ != Arithmetic::plain; }
  const Panels& panels() const { return panels_; }
  Index depth() const { return depth_; }
  Index blocks() const { return blocks_; }
  Span terms(Index block) const { return {block * block_depth_, std::min((block + 1) * block_depth_, depth_)}; }
  ScaledSum sum(Index block) const { return {arithmetic_, terms(block).size()}; }

  Index factor_count() const { return shares_factors_ ? block_depth_ : depth_; }
  Index factors(Index block) const { return shares_factors_ ? 0 : terms(block).begin; }
  Index start(Index panel, Index block) const;
  Index size() const { return start(panels_.count(), 0); }
  /// Nothing for the panel after the last.
  Lookahead part(const float* matrix, Index panel, Index block) const;
  /// The weight that the words stand for, in a column of this panel.
  float weight(const float* matrix, Index panel, Index term, Index column) const;

  PanelLayout as_plain() const;

 private:
  Index rows(Index block) const { return is_scaled() ? sum(block).stored_words() : terms(block).size(); }

  Arithmetic arithmetic_;
  Panels panels_;
  Index depth_;
  Index block_depth_;
  Index blocks_;
  bool shares_factors_ = false;
};

/// Matrices of one layout, one after another.
struct PackedWeights {
  PanelLayout layout;
  Tensor words;
};

/// Writes one panel of one matrix in its plain form. Called on several threads.
using PanelSource = std::function<void(Index matrix, Index panel, float* to)>;

/// Writes plain matrices one after another.
void write_plain_panels(const PanelLayout& layout, Index matrices, const PanelSource& source, float* to,
                        Workers& workers);

/// `source` reads `weights`. The layout becomes plain where they do not suit its arithmetic: if they are not finite,
/// or if they are too sparse for paired floats, whose rounding error goes with the size of a whole row.
PackedWeights pack_weights(const PanelLayout& layout, Index matrices, const PanelSource& source, const Tensor& weights,
                           const Compilation& compilation);
PackedWeights pack_weights(const PanelLayout& layout, const Packing& packing, const Tensor& weights,
                           const Compilation& compilation);
PackedWeights pack_weights(Arithmetic arithmetic, const Packing& packing, const Tensor& weights,
                           const Compilation& compilation);

}  // namespace tercet::cpu
