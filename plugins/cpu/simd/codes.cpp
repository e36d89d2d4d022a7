#include "plugins/cpu/simd/codes.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plugins/cpu/simd/codes.cpp"
#include <hwy/foreach_target.h>

#include <utility>

#include "plugins/cpu/simd/codes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tercet::cpu::HWY_NAMESPACE {
namespace {

template <class ByteTag>
HWY_INLINE auto load_bytes(ByteTag bytes_tag, const std::uint8_t* from, Index count) {
  return HWY_LIKELY(count >= Index{hn::MaxLanes(bytes_tag)}) ? hn::LoadU(bytes_tag, from)
                                                             : hn::LoadN(bytes_tag, from, count);
}

HWY_INLINE Vector load_codes(const std::uint8_t* from, Index count, std::uint8_t flip = 0) {
  const auto codes = hn::Xor(load_bytes(narrow_tag, from, count), hn::Set(narrow_tag, flip));
  return hn::ConvertTo(tag, hn::PromoteTo(word_tag, codes));
}

HWY_INLINE Vector scaled(const std::int32_t* sums, Vector scale, Vector bias) {
  return hn::MulAdd(hn::ConvertTo(tag, hn::LoadU(word_tag, sums)), scale, bias);
}

void scale_block(const SumsBlock& given, float* out, Index out_stride) {
  const SumsBlock block = given;
  for (Index row = 0; row < block.rows; ++row) {
    for (Index column = 0; column < block.columns; column += lanes) {
      const Index count = block.columns - column;
      store(scaled(block.sums + row * block.sums_stride + column, load(block.scales + column, count),
                   load(block.biases + column, count)),
            out + row * out_stride + column, count);
    }
  }
}

/// For a block of just so many vectors.
template <int Vectors, bool Rescales>
HWY_NOINLINE void requantize_columns(const SumsBlock block, const Requantization how, const std::uint8_t* residual,
                                     Index residual_stride, std::uint8_t* out, Index out_stride) {
  const auto count = [&](int v) { return v + 1 < Vectors ? lanes : block.columns - v * lanes; };
  Vector scales[Vectors];
  Vector biases[Vectors];
  TERCET_UNROLL for (int v = 0; v < Vectors; ++v) {
    scales[v] = load(block.scales + v * lanes, count(v));
    biases[v] = load(block.biases + v * lanes, count(v));
  }
  const Bytes low = hn::Set(byte_tag, static_cast<std::uint8_t>(how.low));
  const Bytes high = hn::Set(byte_tag, static_cast<std::uint8_t>(how.high));
  for (Index row = 0; row < block.rows; ++row) {
    Vector values[Vectors];
    TERCET_UNROLL for (int v = 0; v < Vectors; ++v) {
      Vector t = scaled(block.sums + row * block.sums_stride + v * lanes, scales[v], biases[v]);
      if constexpr (Rescales) {
        if (how.rounds_first) t = hn::Round(hn::Clamp(t, splat(how.first_low), splat(how.first_high)));
        t = hn::MulAdd(t, splat(how.own_scale), splat(how.shift));
        if (residual != nullptr) {
          const Vector other = load_codes(residual + row * residual_stride + v * lanes, count(v));
          t = hn::MulAdd(other, splat(how.residual_scale), t);
        }
      }
      values[v] = t;
    }
    store_bytes<Vectors>(hn::Clamp(to_codes(values, how.zero_point), low, high), out + row * out_stride, block.columns);
  }
}

template <bool Rescales>
constexpr std::array requantizers{requantize_columns<1, Rescales>, requantize_columns<2, Rescales>,
                                  requantize_columns<3, Rescales>, requantize_columns<4, Rescales>};

void requantize_block(const SumsBlock& block, const Requantization& how, const std::uint8_t* residual,
                      Index residual_stride, std::uint8_t* out, Index out_stride) {
  for (Index column = 0; column < block.columns; column += byte_lanes) {
    const Index columns = std::min(block.columns - column, byte_lanes);
    const SumsBlock part{block.sums + column,   block.sums_stride,    block.rows, columns,
                         block.scales + column, block.biases + column};
    (how.rescales ? requantizers<true> : requantizers<false>)[(columns - 1) / lanes](
        part, how, residual != nullptr ? residual + column : nullptr, residual_stride, out + column, out_stride);
  }
}

void remove_zeros(std::int32_t* sums, Index rows, Index width, const std::int32_t* row_sums,
                  const std::int32_t* zero_points) {
  for (Index row = 0; row < rows; ++row, sums += width) {
    const Words row_sum = hn::Set(word_tag, row_sums[row * lanes]);
    for (Index column = 0; column < width; column += lanes) {
      const Words excess = hn::Mul(row_sum, hn::LoadU(word_tag, zero_points + column));
      hn::StoreU(hn::Sub(hn::LoadU(word_tag, sums + column), excess), word_tag, sums + column);
    }
  }
}

/// Signed codes are unsigned ones less 128, which flips their top bit.
constexpr std::uint8_t flip_of(bool is_signed) { return is_signed ? 128 : 0; }

void quantize_all(const float* from, std::uint8_t* to, Index count, CodeStep step) {
  for (Index done = 0; done < count; done += byte_lanes) {
    Vector values[4];
    TERCET_UNROLL for (int v = 0; v < 4; ++v) {
      const Index start = std::min(done + v * lanes, count);
      values[v] = hn::Div(load(from + start, count - start), splat(step.scale));
    }
    const Bytes codes = to_codes(values, step.zero_point + flip_of(step.is_signed));
    store_bytes(hn::Xor(codes, hn::Set(byte_tag, flip_of(step.is_signed))), to + done, count - done);
  }
}

void dequantize_all(const std::uint8_t* from, float* to, Index count, CodeStep step) {
  const Vector zero = splat(static_cast<float>(step.zero_point + flip_of(step.is_signed)));
  for (Index done = 0; done < count; done += lanes) {
    const Vector codes = load_codes(from + done, count - done, flip_of(step.is_signed));
    store(hn::Mul(hn::Sub(codes, zero), splat(step.scale)), to + done, count - done);
  }
}

void interleave_four(const FourLines& given) {
  FourLines source = given;
  if (source.pixel_stride == source.channels) source.channels *= std::exchange(source.pixels, 1);
  const Bytes fill = hn::Set(byte_tag, source.fill);
  for (Index pixel = 0; pixel < source.pixels; ++pixel) {
    for (Index channel = 0; channel < source.channels; channel += byte_lanes) {
      const auto line = [&](std::size_t index) TERCET_INLINE {
        if (source.lines[index] == nullptr) return fill;
        const std::uint8_t* const from = source.lines[index] + pixel * source.pixel_stride + channel;
        // Interleaving works within blocks of 16 bytes.
        return deal_words(load_bytes(byte_tag, from, source.channels - channel), false);
      };
      std::int32_t* const to = source.to + pixel * source.channels + channel;
      const auto store_half = [&](Bytes first_pairs, Bytes second_pairs, Index start) TERCET_INLINE {
        const auto first = hn::BitCast(short_tag, first_pairs);
        const auto second = hn::BitCast(short_tag, second_pairs);
        hn::StoreU(hn::BitCast(word_tag, hn::InterleaveLower(short_tag, first, second)), word_tag, to + start);
        hn::StoreU(hn::BitCast(word_tag, hn::InterleaveUpper(short_tag, first, second)), word_tag, to + start + lanes);
      };
      const Bytes lines[]{line(0), line(1), line(2), line(3)};
      store_half(hn::InterleaveLower(byte_tag, lines[0], lines[1]), hn::InterleaveLower(byte_tag, lines[2], lines[3]),
                 0);
      store_half(hn::InterleaveUpper(byte_tag, lines[0], lines[1]), hn::InterleaveUpper(byte_tag, lines[2], lines[3]),
                 2 * lanes);
    }
  }
}

void interleave_three(const std::uint8_t* from, Index plane_stride, std::uint8_t* to, Index pixels) {
  for (Index next = 0; next < pixels && pixels >= byte_lanes; next += byte_lanes) {
    // The last vector steps back over the one before it.
    const Index pixel = std::min(next, pixels - byte_lanes);
    const auto plane = [&](Index index)
                           TERCET_INLINE { return hn::LoadU(byte_tag, from + index * plane_stride + pixel); };
    hn::StoreInterleaved3(plane(0), plane(1), plane(2), byte_tag, to + 3 * pixel);
  }
  for (Index place = 0; place < 3 * pixels && pixels < byte_lanes; ++place) {
    to[place] = from[place % 3 * plane_stride + place / 3];
  }
}

void pool_windows(const CodeWindow& given) {
  const CodeWindow window = given;
  const Bytes flip = hn::Set(byte_tag, flip_of(window.is_signed));
  for (Index index = 0; index < window.count; ++index) {
    for (Index channel = 0; channel < window.channels; channel += byte_lanes) {
      const std::uint8_t* const corner = window.corner + index * window.window_stride + channel;
      Bytes largest = hn::Zero(byte_tag);
      for (Index line = 0; line < window.lines; ++line) {
        for (Index column = 0; column < window.columns; ++column) {
          const std::uint8_t* const tap = corner + line * window.line_stride + column * window.column_stride;
          largest = hn::Max(largest, hn::Xor(load_bytes(byte_tag, tap, window.channels - channel), flip));
        }
      }
      store_bytes(hn::Xor(largest, flip), window.out + index * window.out_stride + channel, window.channels - channel);
    }
  }
}

}  // namespace
}  // namespace tercet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercet::cpu {

HWY_EXPORT(scale_block);
HWY_EXPORT(requantize_block);
HWY_EXPORT(remove_zeros);
HWY_EXPORT(quantize_all);
HWY_EXPORT(dequantize_all);
HWY_EXPORT(interleave_four);
HWY_EXPORT(interleave_three);
HWY_EXPORT(pool_windows);

void scale_sums(const SumsBlock& block, float* out, Index out_stride) {
  HWY_DYNAMIC_DISPATCH(scale_block)(block, out, out_stride);
}
void requantize(const SumsBlock& block, const Requantization& how, const std::uint8_t* residual, Index residual_stride,
                std::uint8_t* out, Index out_stride) {
  HWY_DYNAMIC_DISPATCH(requantize_block)(block, how, residual, residual_stride, out, out_stride);
}
void remove_zero_points(std::int32_t* sums, Index rows, Index width, const std::int32_t* row_sums,
                        const std::int32_t* zero_points) {
  HWY_DYNAMIC_DISPATCH(remove_zeros)(sums, rows, width, row_sums, zero_points);
}
void quantize_floats(const float* from, std::uint8_t* to, Index count, CodeStep step) {
  HWY_DYNAMIC_DISPATCH(quantize_all)(from, to, count, step);
}
void dequantize_codes(const std::uint8_t* from, float* to, Index count, CodeStep step) {
  HWY_DYNAMIC_DISPATCH(dequantize_all)(from, to, count, step);
}
void interleave_lines(const FourLines& lines) { HWY_DYNAMIC_DISPATCH(interleave_four)(lines); }
void interleave_colours(const std::uint8_t* from, Index plane_stride, std::uint8_t* to, Index pixels) {
  HWY_DYNAMIC_DISPATCH(interleave_three)(from, plane_stride, to, pixels);
}
void pool_codes(const CodeWindow& window) { HWY_DYNAMIC_DISPATCH(pool_windows)(window); }

}  // namespace tercet::cpu
#endif
