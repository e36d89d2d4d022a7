#pragma once

#include <functional>
#include <mutex>

#include "plugins/cpu/layers/packed_weights.hpp"
#include "plugins/cpu/layers/winograd_cost.hpp"

namespace tercet::cpu {

/// Sums a tile's windows one by one. That is for a tile with an infinity or a NaN, of which the transforms would make
/// NaNs in all its outputs. The source weights are gone by then, so the first such tile works them out from the packed
/// ones. Shared between threads.
class WinogradFallback {
 public:
  /// `kernel` is the side of the source model's filter.
  WinogradFallback(const WinogradForm& form, Index kernel, PackedWeights filters)
      : form_(form), kernel_(kernel), filters_(std::move(filters)) {}

  /// The tile in one of the form's slices.
  using Slices = std::function<InputTile(Index slice)>;

  /// In place of both transforms and the products, for a group's outputs from `first_output` on. It uses no planes.
  void convolve(const Slices& input, Index group, Index first_output, const OutputTile& output) const;

 private:
  void recover_weights() const;
  /// Writes a filter's taps `stride` apart.
  void recover_filter(Index group, Index panel, Index input, Index column, float* taps, Index stride) const;
  /// Calls `visit(value, term)` for the inputs of one window, whose terms are by tap, slice and channel.
  template <class Visit>
  void for_each_term(const InputTile& input, Index slice, Index top, Index left, Visit visit) const;

  WinogradForm form_;
  Index kernel_;
  PackedWeights filters_;
  mutable std::once_flag recovered_;
  /// As [group][term][output].
  mutable std::vector<float> weights_;
};

}  // namespace tercet::cpu
