#include "plugins/cpu/simd/depthwise.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plugins/cpu/simd/depthwise.cpp"
#include <hwy/foreach_target.h>

#include "plugins/cpu/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tercet::cpu::HWY_NAMESPACE {
namespace {

/// In place of a window's width: it is the job's, and is taken a few taps at a time.
constexpr int any_columns = 0;

template <int Columns>
HWY_INLINE Index columns_of(const DepthwiseLines& job) {
  return Columns == any_columns ? job.kernel_columns : Columns;
}

/// Adds `Columns` taps of a row to the sums of `Pixels` windows, the first of which has them from column `left` on.
/// `x` is the row's first pixel. `read(pointer)` gives an input.
template <int Columns, int Stride, int Pixels, bool AtEdge, class Read>
HWY_INLINE void add_taps(const DepthwiseLines& job, const float* x, Index left, const float* taps, Index count,
                         Read read, Vector (&sums)[Pixels]) {
  Vector weights[Columns];
  TERCET_UNROLL for (int tap = 0; tap < Columns; ++tap) weights[tap] = load(taps + tap * job.weight_stride, count);
  x += left * job.pixel_stride;
  TERCET_UNROLL for (int column = 0; column < (Pixels - 1) * Stride + Columns; ++column, x += job.pixel_stride) {
    // One pointer that moves, or the compiler keeps an offset for each column, on the stack.
    asm("" : "+r"(x));
    if (AtEdge && static_cast<std::uint64_t>(left + column) >= static_cast<std::uint64_t>(job.width)) continue;
    const Vector value = read(x);
    TERCET_UNROLL for (int pixel = 0; pixel < Pixels; ++pixel) {
      const int tap = column - pixel * Stride;
      if (tap >= 0 && tap < Columns) sums[pixel] = hn::MulAdd(value, weights[tap], sums[pixel]);
    }
  }
}

/// `Pixels` outputs side by side, so that each input is loaded once for all the windows that hold it.
/// Where `Unusual`, channels may be in groups, or fewer than a vector.
/// Where `AtEdge`, some of the inputs are padding and some of the outputs may lie past the row's end.
template <bool Unusual, int Columns, int Stride, int Pixels, bool AtEdge>
HWY_INLINE void convolve_vector(const DepthwiseLines& job, const DepthwiseLine& line, Index first_pixel,
                                Index channel) {
  const Index left = first_pixel * Stride - job.pad_left;
  const Finish& finish = job.finish;
  const Index count = Unusual ? job.channels : lanes;
  const Vector bias = finish.bias != nullptr ? load(finish.bias + channel, count) : hn::Zero(tag);
  Vector sums[Pixels];
  TERCET_UNROLL for (int pixel = 0; pixel < Pixels; ++pixel) sums[pixel] = bias;

  const Index members = Unusual ? job.group_size : 1;
  const hn::RebindToSigned<Tag> lane_tag;
  const auto group_starts = hn::And(hn::Iota(lane_tag, 0), hn::Set(lane_tag, static_cast<std::int32_t>(-members)));
  for (Index turn = 0, kernel_row = 0, member = 0; kernel_row < line.kernel_rows; ++turn) {
    const auto sources =
        hn::IndicesFromVec(tag, hn::Add(group_starts, hn::Set(lane_tag, static_cast<std::int32_t>(member))));
    const auto read = [&](const float* from) TERCET_INLINE {
      return Unusual ? hn::TableLookupLanes(load(from, count), sources) : load(from);
    };
    const float* const x = line.x + kernel_row * job.row_stride + channel;
    const auto add = [&]<int Taps>(Index first) TERCET_INLINE {
      const float* const taps = line.weights + (turn * columns_of<Columns>(job) + first) * job.weight_stride + channel;
      add_taps<Taps, Stride, Pixels, AtEdge>(job, x, left + first, taps, count, read, sums);
    };
    if constexpr (Columns == any_columns) {
      constexpr int few = 4;
      Index first = 0;
      for (; first + few <= job.kernel_columns; first += few) add.template operator()<few>(first);
      for (; first < job.kernel_columns; ++first) add.template operator()<1>(first);
    } else {
      add.template operator()<Columns>(0);
    }
    if (++member < members) continue;
    member = 0;
    ++kernel_row;
  }

  if (line.residual != nullptr) {
    TERCET_UNROLL for (int pixel = 0; pixel < Pixels; ++pixel) {
      if (AtEdge && first_pixel + pixel >= job.out_width) break;
      sums[pixel] =
          hn::Add(sums[pixel], load(line.residual + (first_pixel + pixel) * finish.residual_stride + channel, count));
    }
  }
  float* out = line.out + first_pixel * job.out_stride + channel;
  TERCET_UNROLL for (int pixel = 0; pixel < Pixels; ++pixel, out += job.out_stride) {
    asm("" : "+r"(out));
    if (AtEdge && first_pixel + pixel >= job.out_width) break;
    store(clamp(sums[pixel], finish.low, finish.high), out, count);
  }
}

template <bool Unusual, int Columns, int Stride, int Pixels, bool AtEdge>
HWY_INLINE void convolve_strip(const DepthwiseLines& job, Index first_pixel) {
  for (Index next = 0; next < job.channels; next += lanes) {
    // The last vector steps back over the one before it, which spares every load a mask.
    const Index channel = std::min(next, std::max<Index>(job.channels - lanes, 0));
    for (const DepthwiseLine& line : job.lines)
      convolve_vector<Unusual, Columns, Stride, Pixels, AtEdge>(job, line, first_pixel, channel);
  }
}

template <bool Unusual, int Columns, int Stride, int Pixels>
HWY_NOINLINE void convolve_strips(const DepthwiseLines job) {
  for (Index pixel = 0; pixel < job.out_width; pixel += Pixels) {
    const Index left = pixel * Stride - job.pad_left;
    if (left >= 0 && left + (Pixels - 1) * Stride + columns_of<Columns>(job) <= job.width &&
        pixel + Pixels <= job.out_width) {
      convolve_strip<Unusual, Columns, Stride, Pixels, false>(job, pixel);
    } else {
      convolve_strip<Unusual, Columns, Stride, Pixels, true>(job, pixel);
    }
  }
}

template <bool Unusual, int Columns, int Stride>
void convolve_with(const DepthwiseLines& job) {
  const auto computed = [&](Index strip) { return (job.out_width + strip - 1) / strip * strip; };
  return computed(7) < computed(8) ? convolve_strips<Unusual, Columns, Stride, 7>(job)
                                   : convolve_strips<Unusual, Columns, Stride, 8>(job);
}

void convolve(const DepthwiseLines& job) {
  if (job.group_size > 1 || job.channels < lanes) {
    if (job.kernel_columns != 3) return convolve_strips<true, any_columns, 1, 8>(job);
    return job.stride == 1 ? convolve_with<true, 3, 1>(job) : convolve_with<true, 3, 2>(job);
  }
  if (job.kernel_columns == 3)
    return job.stride == 1 ? convolve_with<false, 3, 1>(job) : convolve_with<false, 3, 2>(job);
  if (job.kernel_columns == 5)
    return job.stride == 1 ? convolve_with<false, 5, 1>(job) : convolve_with<false, 5, 2>(job);
  if (job.kernel_columns == 7 && job.stride == 1) return convolve_with<false, 7, 1>(job);
  job.stride == 1 ? convolve_strips<false, any_columns, 1, 8>(job) : convolve_strips<false, any_columns, 2, 8>(job);
}

}  // namespace
}  // namespace tercet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercet::cpu {

HWY_EXPORT(convolve);

void convolve_depthwise(const DepthwiseLines& job) { HWY_DYNAMIC_DISPATCH(convolve)(job); }

}  // namespace tercet::cpu
#endif
