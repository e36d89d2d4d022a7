#include "plugins/cpu/simd/scaling.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plugins/cpu/simd/scaling.cpp"
#include <hwy/foreach_target.h>

#include <cmath>
#include <numbers>

#include "plugins/cpu/simd/words-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tercet::cpu::HWY_NAMESPACE {
namespace {

/// With what rounding adds, two vectors of this length have a product below 2^31.
constexpr float integer_length = 46'000;

/// Adding this leaves a float's nearest integer in its low bits.
constexpr float rounding_bias = 0x1.8p23F;

HWY_INLINE auto rounded_product(Vector x, Vector factor) { return halves(hn::MulAdd(x, factor, splat(rounding_bias))); }

/// How large some numbers are, in each lane.
struct Size {
  Vector squares;
  Vector peak;

  static HWY_INLINE Size none() { return {hn::Zero(tag), hn::Zero(tag)}; }
  HWY_INLINE void add(Vector x) {
    squares = hn::MulAdd(x, x, squares);
    peak = hn::Max(peak, hn::Abs(x));
  }
  HWY_INLINE Size joined(Size other) const { return {hn::Add(squares, other.squares), hn::Max(peak, other.peak)}; }
};

struct Scale {
  Vector factor;
  /// Zero for zeros, and NaN for what integers cannot hold.
  Vector inverse;
  bool finite;
};

/// Floats get a root mean square near 1 from a power of two, which rounds nothing. Integers get as large as they may:
/// a length of `integer_length` and, if paired, a peak that leaves room for adding two of them.
HWY_INLINE Scale scale_for(ScaledSum sum, Size size) {
  const Vector peak = hn::Max(size.peak, splat(0x1p-100F));
  // Where the squares leave f32's range, the peak bounds their mean.
  const auto in_range = hn::And(hn::Gt(peak, splat(0x1p-50F)), hn::Lt(peak, splat(0x1p50F)));
  const float root = std::sqrt(static_cast<float>(sum.terms));
  const Vector typical = hn::IfThenElse(in_range, hn::Mul(hn::Sqrt(size.squares), splat(1 / root)), peak);
  Vector unit;
  if (is_integer(sum.arithmetic)) {
    const float largest = is_paired(sum.arithmetic) ? 16'383 : 32'767;
    unit = hn::Max(hn::Mul(typical, splat(root / integer_length)), hn::Mul(peak, splat(1 / largest)));
  } else {
    const Vector rounded_up = hn::Mul(hn::Min(typical, splat(0x1p125F)), splat(std::numbers::sqrt2_v<float>));
    unit = hn::And(rounded_up, hn::Inf(tag));
  }
  const auto broken = hn::Or(hn::IsNaN(size.squares), hn::IsInf(size.peak));
  unit = hn::IfThenElse(broken, splat(is_integer(sum.arithmetic) ? std::numeric_limits<float>::quiet_NaN() : 1), unit);
  const auto zeros = hn::AndNot(broken, hn::Eq(size.peak, hn::Zero(tag)));
  return {hn::Div(splat(1), unit), hn::IfThenZeroElse(zeros, unit), hn::AllFalse(tag, broken)};
}

/// Lane i of the result joins all lanes of `parts[i]`.
template <class Join>
HWY_INLINE Vector join_each(const Vector (&parts)[lanes], Join join) {
  Vector level[lanes];
  TERCET_UNROLL for (Index i = 0; i < lanes; ++i) level[i] = parts[i];
  TERCET_UNROLL for (Index count = lanes / 2; count > 0; count /= 2) {
    TERCET_UNROLL for (Index i = 0; i < count; ++i) {
      level[i] =
          join(hn::ConcatEven(tag, level[2 * i + 1], level[2 * i]), hn::ConcatOdd(tag, level[2 * i + 1], level[2 * i]));
    }
  }
  return level[0];
}

/// Copies a row's terms, times their factors, and follows them with two vectors of zeros.
HWY_INLINE Size gather_row(const float* row, std::span<const Run> runs, const float* factors, float* to) {
  Size even = Size::none();
  Size odd = Size::none();
  for (const auto [offset, size] : runs) {
    const auto take = [&, from = row + offset](Index place, Index count, Size& total) TERCET_INLINE {
      const Vector term = hn::Mul(load(from + place, count), load(factors + place));
      store(term, to + place);
      total.add(term);
    };
    Index place = 0;
    for (; place + 2 * lanes <= size; place += 2 * lanes) {
      take(place, lanes, even);
      take(place + lanes, lanes, odd);
    }
    for (; place < size; place += lanes) take(place, size - place, even);
    factors += size;
    to += size;
  }
  store(hn::Zero(tag), to);
  store(hn::Zero(tag), to + lanes);
  return even.joined(odd);
}

template <class Words>
HWY_INLINE void write_row(const float* terms, Vector factor, Index words, Index padded_words, float* out) {
  Index word = 0;
  for (; word < words; word += lanes) {
    if constexpr (std::is_same_v<Words, FloatWords>) {
      store(hn::Mul(load(terms + word), factor), out + word);
    } else {
      const auto rounded = [&](Index place) TERCET_INLINE { return rounded_product(load(terms + place), factor); };
      store(as_words(hn::ConcatEven(halves_tag, rounded(2 * word + lanes), rounded(2 * word))), out + word);
    }
  }
  if (word < padded_words) store(hn::Zero(tag), out + word);
}

/// The products of the words that a row pairs, summed in each lane.
template <class Words>
HWY_INLINE Vector paired_products(const float* row, Index steps) {
  Vector sum = hn::Zero(tag);
  for (Index step = 0; step < steps; step += lanes) {
    const auto inside = hn::FirstN(tag, std::min(steps - step, lanes));
    Words::multiply_add(hn::IfThenElseZero(inside, load(row + step)),
                        hn::IfThenElseZero(inside, load(row + steps + step)), sum);
  }
  return sum;
}

/// A few rows go through each pass together: their totals are then found at once, and stores have landed when read.
template <class Words>
HWY_NOINLINE bool scale_rows_as(const RowScaling job) {
  constexpr Index staging_size = 4096;
  HWY_ALIGN float staging[staging_size];
  const Index staging_stride = (job.sum.terms + 3 * lanes - 1) / lanes * lanes;
  const Index groups = (job.rows - 1) / std::min(lanes, staging_size / staging_stride) + 1;
  const Index group = (job.rows - 1) / groups + 1;
  const Index words = job.sum.words();
  const Index steps = job.sum.steps();
  Vector squares[lanes], peaks[lanes], products[lanes];
  TERCET_UNROLL for (Index i = 0; i < lanes; ++i) squares[i] = peaks[i] = products[i] = hn::Zero(tag);
  HWY_ALIGN float factors[lanes], inverses[lanes], starts[lanes]{};
  bool finite = true;

  for (Index first = 0; first < job.rows; first += group) {
    const Index rows = std::min(group, job.rows - first);
    const auto out = [&](Index row) { return job.out + (first + row) * job.out_stride; };
    for (Index row = 0; row < rows; ++row) {
      const Size size =
          gather_row(job.a + job.row_offsets[first + row], job.runs, job.factors, staging + row * staging_stride);
      squares[row] = size.squares;
      peaks[row] = size.peak;
    }
    const Scale scale =
        scale_for(job.sum, {join_each(squares, [](Vector a, Vector b) TERCET_INLINE { return hn::Add(a, b); }),
                            join_each(peaks, [](Vector a, Vector b) TERCET_INLINE { return hn::Max(a, b); })});
    finite = finite && scale.finite;
    store(scale.factor, factors);
    store(scale.inverse, inverses);
    for (Index row = 0; row < rows; ++row) {
      write_row<Words>(staging + row * staging_stride, splat(factors[row]), words, 3 * steps, out(row));
    }
    if (is_paired(job.sum.arithmetic)) {
      for (Index row = 0; row < rows; ++row) products[row] = paired_products<Words>(out(row), steps);
      const auto add = [](Vector a, Vector b) TERCET_INLINE { return Words::add_sums(a, b); };
      store(Words::negated(join_each(products, add)), starts);
    }
    for (Index row = 0; row < rows; ++row) {
      out(row)[3 * steps] = inverses[row];
      hwy::CopySameSize(&starts[row], &out(row)[3 * steps + 1]);
    }
  }
  return finite;
}

bool scale_all_rows(const RowScaling& job) {
  return is_integer(job.sum.arithmetic) ? scale_rows_as<IntegerWords>(job) : scale_rows_as<FloatWords>(job);
}

template <class Weight>
HWY_INLINE Size column_size(Index terms, Weight weight) {
  Size even = Size::none();
  Size odd = Size::none();
  for (Index term = 0; term + 1 < terms; term += 2) {
    even.add(weight(term));
    odd.add(weight(term + 1));
  }
  if (terms % 2 != 0) even.add(weight(terms - 1));
  return even.joined(odd);
}

Index survey(const PlainPanel& panel, float* row_sizes) {
  // Of normally distributed weights, about one in a hundred is smaller.
  constexpr float tiny = 1.F / 64;
  const auto weight = [&](Index term, Index column)
                          TERCET_INLINE { return load(panel.weights + term * panel.width + column); };
  HWY_ALIGN float factors[4 * lanes];
  for (Index column = 0; column < panel.width; column += lanes) {
    const Size size = column_size(panel.sum.terms, [&](Index term) TERCET_INLINE { return weight(term, column); });
    store(scale_for({Arithmetic::paired, panel.sum.terms}, size).factor, factors + column);
  }
  Index count = 0;
  for (Index term = 0; term < panel.sum.terms; ++term) {
    Vector total = hn::Zero(tag);
    for (Index column = 0; column < panel.width; column += lanes) {
      const Vector size = hn::Abs(hn::Mul(weight(term, column), load(factors + column)));
      total = hn::Add(total, size);
      count += static_cast<Index>(hn::CountTrue(tag, hn::Lt(size, splat(tiny))));
    }
    row_sizes[term] += hn::ReduceSum(tag, total);
  }
  return count;
}

template <class Words>
void scale_columns(const PlainPanel panel, const float* divisors, Index column, float* out) {
  const auto weight = [&](Index term) TERCET_INLINE {
    return hn::Mul(load(panel.weights + term * panel.width + column), splat(divisors[term]));
  };
  const Scale scale = scale_for(panel.sum, column_size(panel.sum.terms, weight));
  const auto padded = [&](Index term) TERCET_INLINE { return term < panel.sum.terms ? weight(term) : hn::Zero(tag); };
  const auto word = [&](Index place) TERCET_INLINE {
    if constexpr (std::is_same_v<Words, FloatWords>) return hn::Mul(padded(place), scale.factor);
    const auto rounded = [&](Index term) TERCET_INLINE { return rounded_product(padded(term), scale.factor); };
    return as_words(hn::InterleaveEven(halves_tag, rounded(2 * place), rounded(2 * place + 1)));
  };
  const Index steps = panel.sum.steps();
  Vector products = hn::Zero(tag);
  float* to = out + ScaledSum::extra_words * panel.width + column;
  for (Index step = 0; step < steps; ++step, to += 3 * panel.width) {
    const Vector first = word(step);
    const Vector second = word(step + steps);
    store(first, to);
    store(second, to + panel.width);
    store(word(step + 2 * steps), to + 2 * panel.width);
    Words::multiply_add(first, second, products);
  }
  store(scale.inverse, out + column);
  store(Words::negated(products), out + panel.width + column);
}

void scale_all_columns(const PlainPanel& panel, const float* factors, float* out) {
  float divisors[ScaledSum::max_terms];
  for (Index term = 0; term < panel.sum.terms; ++term) divisors[term] = factors[term] == 0 ? 0 : 1 / factors[term];
  for (Index column = 0; column < panel.width; column += lanes) {
    (is_integer(panel.sum.arithmetic) ? scale_columns<IntegerWords> : scale_columns<FloatWords>)(panel, divisors,
                                                                                                 column, out);
  }
}

}  // namespace
}  // namespace tercet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercet::cpu {

HWY_EXPORT(scale_all_rows);
HWY_EXPORT(survey);
HWY_EXPORT(scale_all_columns);

bool scale_rows(const RowScaling& job) { return HWY_DYNAMIC_DISPATCH(scale_all_rows)(job); }
Index survey_panel(const PlainPanel& panel, float* row_sizes) { return HWY_DYNAMIC_DISPATCH(survey)(panel, row_sizes); }
void scale_panel(const PlainPanel& panel, const float* factors, float* out) {
  HWY_DYNAMIC_DISPATCH(scale_all_columns)(panel, factors, out);
}

}  // namespace tercet::cpu
#endif
