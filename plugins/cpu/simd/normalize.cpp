#include "plugins/cpu/simd/normalize.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plugins/cpu/simd/normalize.cpp"
#include <hwy/foreach_target.h>

#include <cmath>

#include "plugins/cpu/simd/functions-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tercet::cpu::HWY_NAMESPACE {
namespace {

/// The sum of `term(place, count)` over a row; lanes past `count` must be zero. Stretches are summed in f32 and
/// joined in f64, so the error does not grow with the row.
template <class Term>
HWY_INLINE double sum_over(Index size, Term term) {
  constexpr Index stretch = 128 * lanes;
  double total = 0;
  for (Index start = 0; start < size; start += stretch) {
    const Index end = std::min(size, start + stretch);
    Vector even = hn::Zero(tag);
    Vector odd = hn::Zero(tag);
    Index place = start;
    for (; place + 2 * lanes <= end; place += 2 * lanes) {
      even = hn::Add(even, term(place, lanes));
      odd = hn::Add(odd, term(place + lanes, lanes));
    }
    for (; place < end; place += lanes) even = hn::Add(even, term(place, end - place));
    total += hn::ReduceSum(tag, hn::Add(even, odd));
  }
  return total;
}

HWY_INLINE Vector first_or(Index count, Vector value, Vector rest) {
  return count >= lanes ? value : hn::IfThenElse(hn::FirstN(tag, count), value, rest);
}

/// `out = (x - shift) * scale + offset`
HWY_INLINE void rescale(const float* x, float* out, Index size, float shift, float scale, float offset) {
  for (Index place = 0; place < size; place += lanes) {
    const Vector centred = hn::Sub(load(x + place, size - place), splat(shift));
    store(hn::MulAdd(centred, splat(scale), splat(offset)), out + place, size - place);
  }
}

/// Writes a row's scores, and gives the highest.
HWY_INLINE float write_scores(const float* x, float scale, const float* mask, const float* hidden, float* out,
                              Index size) {
  const Vector lowest = hn::Neg(hn::Inf(tag));
  Vector peaks = lowest;
  for (Index place = 0; place < size; place += lanes) {
    const Index count = size - place;
    Vector score = hn::Mul(load(x + place, count), splat(scale));
    if (hidden != nullptr) score = hn::IfThenElseZero(hn::Eq(load(hidden + place, count), hn::Zero(tag)), score);
    if (mask != nullptr) score = hn::Add(score, load(mask + place, count));
    store(score, out + place, count);
    peaks = at_least(peaks, first_or(count, score, lowest));
  }
  return hn::ReduceMax(tag, peaks);
}

/// Each pass needs the result of the one before it. Taking a few rows through each in turn hides that wait.
void softmax_rows(const SoftmaxRows& given) {
  const SoftmaxRows job = given;
  constexpr Index group = 8;
  for (Index first = 0; first < job.rows; first += group) {
    const auto for_each_row = [&](auto pass) TERCET_INLINE {
      for (Index row = first; row < std::min(first + group, job.rows); ++row) {
        pass(row, job.out + row * job.out_stride, job.columns + row * job.growth);
      }
    };
    float peaks[group];
    float sums[group];
    for_each_row([&](Index row, float* out, Index size) TERCET_INLINE {
      const float* const mask = job.mask != nullptr ? job.mask + row * job.mask_stride : nullptr;
      const float* const hidden = job.hidden != nullptr ? job.hidden + row * job.hidden_stride : nullptr;
      peaks[row - first] = write_scores(job.x + row * job.x_stride, job.scale, mask, hidden, out, size);
    });
    for_each_row([&](Index row, float* out, Index size) TERCET_INLINE {
      const Vector peak = splat(peaks[row - first]);
      sums[row - first] = static_cast<float>(sum_over(size, [&](Index place, Index count) TERCET_INLINE {
        const Vector weight = flushed_exp(hn::Sub(load(out + place, count), peak));
        if (!job.logarithm) store(weight, out + place, count);
        return first_or(count, weight, hn::Zero(tag));
      }));
    });
    for_each_row([&](Index row, float* out, Index size) TERCET_INLINE {
      const float sum = sums[row - first];
      if (job.logarithm) {
        rescale(out, out, size, peaks[row - first], 1, -std::log(sum));
      } else if (job.nan_as_zero && std::isnan(sum)) {
        std::fill_n(out, size, 0.F);
      } else {
        rescale(out, out, size, 0, 1 / sum, 0);
      }
    });
  }
}

void standardize_row(const Standardization& how, const float* x, float* out, Index size) {
  const double share = 1.0 / static_cast<double>(size);
  const auto average = [&](auto term) TERCET_INLINE { return static_cast<float>(share * sum_over(size, term)); };
  float mean = average([&](Index place, Index count) TERCET_INLINE { return load(x + place, count); });
  const auto centred = [&](Index place, Index count) TERCET_INLINE {
    return first_or(count, hn::Sub(load(x + place, count), splat(mean)), hn::Zero(tag));
  };
  const auto squared = [&](Index place, Index count) TERCET_INLINE {
    const Vector distance = centred(place, count);
    return hn::Mul(distance, distance);
  };
  float variance = average(squared);
  if (variance < nearly_flat * mean * mean) {
    mean += average(centred);
    variance = average(squared);
  }
  rescale(x, out, size, mean, how.divide ? 1 / (std::sqrt(variance + how.inside) + how.outside) : 1, 0);
}

HWY_INLINE Vector positive_power(Vector base, float power) {
  if (power == 0.75F) {
    const Vector root = hn::Sqrt(base);
    return hn::Mul(root, hn::Sqrt(root));
  }
  return hn::IfThenElse(hn::IsFinite(base), exp(hn::Mul(hn::Log(tag, base), splat(power))), base);
}

void normalize_row_locally(const LocalResponse& how, const float* x, float* out, Index size, float* squares) {
  std::fill_n(squares, how.reach, 0.F);
  std::fill_n(squares + how.reach + size, how.reach, 0.F);
  for (Index place = 0; place < size; place += lanes) {
    const Vector value = load(x + place, size - place);
    store(hn::Mul(value, value), squares + how.reach + place, size - place);
  }
  for (Index place = 0; place < size; place += lanes) {
    const Index count = size - place;
    Vector sum = hn::Zero(tag);
    for (Index tap = 0; tap <= 2 * how.reach; ++tap) sum = hn::Add(sum, load(squares + place + tap, count));
    const Vector divisor = positive_power(hn::MulAdd(sum, splat(how.scale), splat(how.bias)), how.power);
    store(hn::Div(load(x + place, count), divisor), out + place, count);
  }
}

}  // namespace
}  // namespace tercet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercet::cpu {

HWY_EXPORT(softmax_rows);
HWY_EXPORT(standardize_row);
HWY_EXPORT(normalize_row_locally);

void softmax(const SoftmaxRows& job) { HWY_DYNAMIC_DISPATCH(softmax_rows)(job); }

void standardize(const Standardization& how, const float* x, float* out, Index size) {
  HWY_DYNAMIC_DISPATCH(standardize_row)(how, x, out, size);
}

void normalize_locally(const LocalResponse& how, const float* x, float* out, Index size, float* scratch) {
  HWY_DYNAMIC_DISPATCH(normalize_row_locally)(how, x, out, size, scratch);
}

}  // namespace tercet::cpu
#endif
