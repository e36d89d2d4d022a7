// The arithmetic on the words of scaled operands. Whatever they hold, words travel as vectors of floats.
#if defined(TERCET_CPU_WORDS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TERCET_CPU_WORDS_INL
#undef TERCET_CPU_WORDS_INL
#else
#define TERCET_CPU_WORDS_INL
#endif

#include "plugins/cpu/simd/arithmetic.hpp"
#include "plugins/cpu/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tercet::cpu::HWY_NAMESPACE {

inline constexpr hn::RebindToSigned<Tag> whole_tag;
inline constexpr hn::Repartition<std::int16_t, Tag> halves_tag;

HWY_INLINE auto whole(Vector words) { return hn::BitCast(whole_tag, words); }
HWY_INLINE auto halves(Vector words) { return hn::BitCast(halves_tag, words); }
template <class Any>
HWY_INLINE Vector as_words(Any vector) {
  return hn::BitCast(tag, vector);
}

struct FloatWords {
  static constexpr Arithmetic unpaired = Arithmetic::plain;
  static HWY_INLINE Vector add_terms(Vector a, Vector b) { return hn::Add(a, b); }
  static HWY_INLINE Vector add_sums(Vector a, Vector b) { return hn::Add(a, b); }
  static HWY_INLINE Vector negated(Vector sum) { return hn::Neg(sum); }
  static HWY_INLINE Vector to_float(Vector sum) { return sum; }
  static HWY_INLINE void multiply_add(Vector a, Vector b, Vector& sum) {
#if HWY_TARGET == HWY_AVX3
    // Left to choose the form, compilers move the sums from register to register and spill them.
    asm volatile("vfmadd231ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
#else
    sum = hn::MulAdd(a, b, sum);
#endif
  }
};

/// Sums wrap around, so only a finished one must fit 32 bits.
struct IntegerWords {
  static constexpr Arithmetic unpaired = Arithmetic::integer;
  static HWY_INLINE Vector add_terms(Vector a, Vector b) { return as_words(hn::Add(halves(a), halves(b))); }
  static HWY_INLINE Vector add_sums(Vector a, Vector b) { return as_words(hn::Add(whole(a), whole(b))); }
  static HWY_INLINE Vector negated(Vector sum) { return as_words(hn::Neg(whole(sum))); }
  static HWY_INLINE Vector to_float(Vector sum) { return hn::ConvertTo(tag, whole(sum)); }
  static HWY_INLINE void multiply_add(Vector a, Vector b, Vector& sum) {
    sum = add_sums(sum, as_words(hn::WidenMulPairwiseAdd(whole_tag, halves(a), halves(b))));
#if HWY_ARCH_X86
    // Keeps the additions in this order, which needs the fewest registers.
    asm volatile("" : "+v"(sum.raw));
#endif
  }
};

}  // namespace tercet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
