#include "plugins/cpu/simd/depthwise.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plugins/cpu/simd/depthwise.cpp"
#include <hwy/foreach_target.h>

#include "plugins/cpu/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tercet::cpu::HWY_NAMESPACE {
namespace {

/// `Pixels` outputs side by side, so that each input is loaded once for all the windows that hold it.
/// Where `AtEdge`, some of the inputs are padding and some of the outputs may lie past the row's end.
template <int Columns, int Stride, int Pixels, bool AtEdge>
HWY_INLINE void convolve_strip(const DepthwiseRow& row, Index first_pixel) {
  constexpr int span = (Pixels - 1) * Stride + Columns;
  const Index left = first_pixel * Stride - row.pad_left;
  const Finish finish = row.finish;
  for (Index next = 0; next < row.channels; next += lanes) {
    // The last vector steps back over the one before it, which spares every load a mask.
    const Index channel = std::min(next, row.channels - lanes);
    const Vector bias = finish.bias != nullptr ? load(finish.bias + channel) : hn::Zero(tag);
    Vector sums[Pixels];
    TERCET_UNROLL for (int pixel = 0; pixel < Pixels; ++pixel) sums[pixel] = bias;

    for (Index kernel_row = 0; kernel_row < row.kernel_rows; ++kernel_row) {
      Vector weights[Columns];
      TERCET_UNROLL for (int tap = 0; tap < Columns; ++tap) {
        weights[tap] = load(row.weights + (kernel_row * Columns + tap) * row.weight_stride + channel);
      }
      const float* x = row.x + kernel_row * row.row_stride + left * row.pixel_stride + channel;
      TERCET_UNROLL for (int column = 0; column < span; ++column, x += row.pixel_stride) {
        if (AtEdge && static_cast<std::uint64_t>(left + column) >= static_cast<std::uint64_t>(row.width)) continue;
        const Vector value = load(x);
        TERCET_UNROLL for (int pixel = 0; pixel < Pixels; ++pixel) {
          const int tap = column - pixel * Stride;
          if (tap >= 0 && tap < Columns) sums[pixel] = hn::MulAdd(value, weights[tap], sums[pixel]);
        }
      }
    }

    TERCET_UNROLL for (int pixel = 0; pixel < Pixels; ++pixel) {
      const Index place = first_pixel + pixel;
      if (AtEdge && place >= row.out_width) break;
      if (finish.residual != nullptr) {
        sums[pixel] = hn::Add(sums[pixel], load(finish.residual + place * finish.residual_stride + channel));
      }
      store(clamp(sums[pixel], finish.low, finish.high), row.out + place * row.out_stride + channel);
    }
  }
}

template <int Columns, int Stride, int Pixels>
HWY_NOINLINE void convolve_strips(const DepthwiseRow row) {
  for (Index pixel = 0; pixel < row.out_width; pixel += Pixels) {
    const Index left = pixel * Stride - row.pad_left;
    if (left >= 0 && left + (Pixels - 1) * Stride + Columns <= row.width && pixel + Pixels <= row.out_width) {
      convolve_strip<Columns, Stride, Pixels, false>(row, pixel);
    } else {
      convolve_strip<Columns, Stride, Pixels, true>(row, pixel);
    }
  }
}

template <int Columns, int Stride>
void convolve_with(const DepthwiseRow& row) {
  const auto computed = [&](Index strip) { return (row.out_width + strip - 1) / strip * strip; };
  return computed(7) < computed(8) ? convolve_strips<Columns, Stride, 7>(row)
                                   : convolve_strips<Columns, Stride, 8>(row);
}

void convolve(const DepthwiseRow& row) {
  if (row.kernel_columns == 3) return row.stride == 1 ? convolve_with<3, 1>(row) : convolve_with<3, 2>(row);
  if (row.kernel_columns == 5) return row.stride == 1 ? convolve_with<5, 1>(row) : convolve_with<5, 2>(row);
  convolve_with<7, 1>(row);
}

}  // namespace
}  // namespace tercet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercet::cpu {

HWY_EXPORT(convolve);

void convolve_depthwise_row(const DepthwiseRow& row) { HWY_DYNAMIC_DISPATCH(convolve)(row); }

}  // namespace tercet::cpu
#endif
