#include "plugins/cpu/simd/winograd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plugins/cpu/simd/winograd.cpp"
#include <hwy/foreach_target.h>

#include "plugins/cpu/simd/vectors-inl.hpp"
#include "tercet/plugin/winograd_matrices.hpp"

HWY_BEFORE_NAMESPACE();
namespace tercet::cpu::HWY_NAMESPACE {
namespace {

/// A sum of multiples whose factors the compiler knows, so that zeros and ones cost nothing.
class Combination {
 public:
  HWY_INLINE Combination() : sum_(hn::Zero(tag)) {}
  HWY_INLINE void add(float factor, Vector term) {
    if (factor == 0) return;
    sum_ = started_ ? hn::MulAdd(splat(factor), term, sum_) : hn::Mul(splat(factor), term);
    started_ = true;
  }
  HWY_INLINE Vector sum() const { return sum_; }

 private:
  Vector sum_;
  bool started_ = false;
};

/// Terms `first`, `first` + 2, ... from the highest down, since the highest factor is usually 1.
template <std::size_t Terms>
HWY_INLINE Vector half_sum(const std::array<float, Terms>& factors, const Vector* terms, int first) {
  Combination half;
  TERCET_UNROLL for (int k = Terms - 1; k >= 0; --k) {
    if (k % 2 == first) half.add(factors[k], terms[k]);
  }
  return half.sum();
}

/// `out = matrix * in`, where the second row of each pair is the first with the signs of its odd terms turned.
template <auto Matrix>
HWY_INLINE void evaluate(const Vector* in, Vector* out) {
  constexpr int side = Matrix.size();
  constexpr int terms = Matrix[0].size();
  out[0] = half_sum(Matrix[0], in, 0);
  TERCET_UNROLL for (int row = 1; row < side - 1; row += 2) {
    const Vector even = half_sum(Matrix[row], in, 0);
    const Vector odd = half_sum(Matrix[row], in, 1);
    out[row] = hn::Add(even, odd);
    out[row + 1] = hn::Sub(even, odd);
  }
  out[side - 1] = half_sum(Matrix[side - 1], in, (terms - 1) % 2);
}

/// `out = transpose(matrix) * in`, for the output's matrix.
template <int Side, int Outputs>
HWY_INLINE void interpolate(const Vector* in, Vector* out) {
  static constexpr auto matrix = evaluation_matrix<Side, Outputs>(false);
  Combination sums[Outputs];
  sums[0].add(1, in[0]);
  sums[Outputs - 1].add(1, in[Side - 1]);
  TERCET_UNROLL for (int row = 1; row < Side - 1; row += 2) {
    const Vector halves[2] = {hn::Add(in[row], in[row + 1]), hn::Sub(in[row], in[row + 1])};
    TERCET_UNROLL for (int k = 0; k < Outputs; ++k) sums[k].add(matrix[row][k], halves[k % 2]);
  }
  TERCET_UNROLL for (int k = 0; k < Outputs; ++k) out[k] = sums[k].sum();
}

/// Applies `transform` along the rows of an `In` x `In` square, and then along the columns.
template <int In, int Out, class Load, class Transform, class Store>
HWY_INLINE void transform_square(Load load_at, Transform transform, Store store_at) {
  Vector halfway[Out][In];
  TERCET_UNROLL for (int row = 0; row < In; ++row) {
    Vector in[In];
    Vector out[Out];
    TERCET_UNROLL for (int column = 0; column < In; ++column) in[column] = load_at(row, column);
    transform(in, out);
    TERCET_UNROLL for (int column = 0; column < Out; ++column) halfway[column][row] = out[column];
  }
  TERCET_UNROLL for (int column = 0; column < Out; ++column) {
    Vector out[Out];
    transform(halfway[column], out);
    TERCET_UNROLL for (int row = 0; row < Out; ++row) store_at(row, column, out[row]);
  }
}

template <int Side, int Filter>
void filters_to_planes(const float* taps, Index size, float* planes, Index plane_stride) {
  for (Index place = 0; place < size; place += lanes) {
    transform_square<Filter, Side>(
        [&](int row, int column) TERCET_INLINE { return load(taps + (row * Filter + column) * size + place); },
        [](const Vector* in, Vector* out) TERCET_INLINE { evaluate<evaluation_matrix<Side, Filter>(true)>(in, out); },
        [&](int row, int column, Vector value)
            TERCET_INLINE { store(value, planes + (row * Side + column) * plane_stride + place); });
  }
}

template <int Side, bool AtEdge>
HWY_INLINE void input_vector_to_planes(const InputTile& tile, Index channel) {
  const float* const corner = tile.image + tile.top * tile.row_stride + tile.left * tile.pixel_stride + channel;
  const auto inside = [](Index place, Index size) {
    return static_cast<std::uint64_t>(place) < static_cast<std::uint64_t>(size);
  };
  transform_square<Side, Side>(
      [&](int row, int column) TERCET_INLINE {
        const float* const from = corner + row * tile.row_stride + column * tile.pixel_stride;
        if constexpr (!AtEdge) return load(from);
        return inside(tile.top + row, tile.height) && inside(tile.left + column, tile.width)
                   ? hn::LoadN(tag, from, std::min(lanes, tile.channels - channel))
                   : hn::Zero(tag);
      },
      [](const Vector* in, Vector* out) TERCET_INLINE { evaluate<input_matrix<Side>()>(in, out); },
      [&](int row, int column, Vector value) TERCET_INLINE {
        store(value, tile.planes + (row * Side + column) * tile.plane_stride + channel * tile.vector_stride);
      });
}

template <int Side>
HWY_NOINLINE void input_to_planes(const InputTile tile) {
  const bool inside =
      tile.top >= 0 && tile.left >= 0 && tile.top + Side <= tile.height && tile.left + Side <= tile.width;
  Index channel = 0;
  for (; inside && channel + lanes <= tile.channels; channel += lanes)
    input_vector_to_planes<Side, false>(tile, channel);
  for (; channel < tile.channels; channel += lanes) input_vector_to_planes<Side, true>(tile, channel);
}

template <int Side, int Outputs>
HWY_NOINLINE void planes_to_output(const OutputTile tile) {
  const bool usual = tile.rows == Outputs && tile.columns == Outputs && tile.finish.bias != nullptr;
  for (Index channel = 0; channel < tile.channels; channel += lanes) {
    const Index count = tile.channels - channel;
    Vector results[Outputs][Outputs];
    transform_square<Side, Outputs>(
        [&](int row, int column)
            TERCET_INLINE { return load(tile.planes + (row * Side + column) * tile.plane_stride + channel); },
        [](const Vector* in, Vector* out) TERCET_INLINE { interpolate<Side, Outputs>(in, out); },
        [&](int row, int column, Vector value) TERCET_INLINE { results[row][column] = value; });
    const auto put = [&](Index row, Index column, const Finish& finish, Index width) TERCET_INLINE {
      const Index pixel = row * tile.image_width + column;
      store(finished(results[row][column], finish, pixel, channel, width),
            tile.out + pixel * tile.pixel_stride + channel, width);
    };
    if (usual && count >= lanes) {
      const Vector bias = load(tile.finish.bias + channel);
      Finish rest = tile.finish;
      rest.bias = nullptr;
      TERCET_UNROLL for (int place = 0; place < Outputs * Outputs; ++place) {
        Vector& result = results[place / Outputs][place % Outputs];
        result = hn::Add(result, bias);
        put(place / Outputs, place % Outputs, rest, lanes);
      }
      continue;
    }
    for (Index row = 0; row < tile.rows; ++row) {
      for (Index column = 0; column < tile.columns; ++column) put(row, column, tile.finish, count);
    }
  }
}

/// Calls `function.operator()<Side, Filter>()`.
template <class Function>
void with_tile(WinogradTile tile, Function function) {
  if (tile.side == 4) return function.template operator()<4, 3>();
  if (tile.filter == 4) return function.template operator()<6, 4>();
  return tile.filter == 3 ? function.template operator()<6, 3>() : function.template operator()<6, 5>();
}

void filters(WinogradTile tile, const float* taps, Index size, float* planes, Index plane_stride) {
  with_tile(tile, [&]<int Side, int Filter>() { filters_to_planes<Side, Filter>(taps, size, planes, plane_stride); });
}

void input(WinogradTile tile, const InputTile& job) {
  with_tile(tile, [&]<int Side, int Filter>() { input_to_planes<Side>(job); });
}

void output(WinogradTile tile, const OutputTile& job) {
  with_tile(tile, [&]<int Side, int Filter>() { planes_to_output<Side, Side - Filter + 1>(job); });
}

}  // namespace
}  // namespace tercet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercet::cpu {

HWY_EXPORT(filters);
HWY_EXPORT(input);
HWY_EXPORT(output);

void transform_filters(WinogradTile tile, const float* taps, Index size, float* planes, Index plane_stride) {
  HWY_DYNAMIC_DISPATCH(filters)(tile, taps, size, planes, plane_stride);
}

void transform_input(WinogradTile tile, const InputTile& input) { HWY_DYNAMIC_DISPATCH(input)(tile, input); }
void transform_output(WinogradTile tile, const OutputTile& output) { HWY_DYNAMIC_DISPATCH(output)(tile, output); }

}  // namespace tercet::cpu
#endif
