#pragma once

#include <functional>
#include <vector>

#include "plugins/cpu/frame.hpp"

namespace tercet::cpu {

struct Span {
  Index begin = 0;
  Index end = 0;

  Index size() const { return end - begin; }
  /// One of so many parts of nearly equal size.
  Span part(Index index, Index parts) const {
    return {begin + size() * index / parts, begin + size() * (index + 1) / parts};
  }
  /// Likewise, cut at multiples of `granule` from the beginning.
  Span part(Index index, Index parts, Index granule) const {
    const Span granules = Span{0, ceil_div(size(), granule)}.part(index, parts);
    return {begin + granules.begin * granule, std::min(begin + granules.end * granule, end)};
  }
};

/// A step's offer to compute some rows of its output on one thread, so that it can be part of a pipeline.
/// A row is whatever suits the kernel: a pixel, a token, or a line of an image.
struct RowKernel {
  Index rows = 0;
  Address output;
  /// From one row of the output to the next.
  Index row_bytes = 0;
  /// Whether the rows follow each other with nothing between them.
  bool dense = false;
  /// A pipeline knows only `output`, so such a step joins none.
  bool has_second_output = false;

  Address input;
  /// The elements, counted from `input`, that some rows read. Neither end falls as the rows rise.
  /// Null if the input is not read in such an order.
  std::function<Span(Span rows)> reach;
  /// Every other buffer that it reads.
  std::vector<std::size_t> side_inputs;

  std::function<void(const Frame&, Span rows, int worker)> run;

  /// Fewer rows than a multiple of this take as long as that multiple.
  Index granule = 1;
  /// Estimates for all rows: one core's cycles with the data in cache, and the weights, which any row reads whole.
  double cycles = 0;
  Index weight_bytes = 0;
};

}  // namespace tercet::cpu
