// Turning floats into codes, for the kernels that do so in registers.
#if defined(TERCET_CPU_CODES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TERCET_CPU_CODES_INL
#undef TERCET_CPU_CODES_INL
#else
#define TERCET_CPU_CODES_INL
#endif

#include "plugins/cpu/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tercet::cpu::HWY_NAMESPACE {

inline constexpr hn::RebindToSigned<Tag> word_tag;
inline constexpr hn::Repartition<std::int16_t, Tag> short_tag;
inline constexpr hn::Repartition<std::uint8_t, Tag> byte_tag;
/// As many bytes as a vector has floats.
inline constexpr hn::Rebind<std::uint8_t, Tag> narrow_tag;
using Words = hn::Vec<decltype(word_tag)>;
using Bytes = hn::Vec<decltype(byte_tag)>;
inline constexpr Index byte_lanes = 4 * lanes;

/// Stores `count` of the first `Vectors * lanes` bytes.
template <int Vectors = 4>
HWY_INLINE void store_bytes(Bytes bytes, std::uint8_t* to, Index count) {
  if constexpr (Vectors != 3) {
    constexpr hn::CappedTag<std::uint8_t, Vectors * lanes> part_tag;
    if (HWY_LIKELY(count >= Vectors * lanes)) return hn::StoreU(hn::ResizeBitCast(part_tag, bytes), part_tag, to);
  }
  hn::StoreN(bytes, byte_tag, to, count);
}

/// Within each block of four words, word j comes from the j-th quarter of the vector; or with `undo`, goes back there.
HWY_INLINE Bytes deal_words(Bytes bytes, bool undo) {
  const Index ways = undo ? lanes / 4 : 4;
  HWY_ALIGN std::int32_t sources[lanes];
  TERCET_UNROLL for (Index word = 0; word < lanes; ++word) sources[word] = word % ways * (lanes / ways) + word / ways;
  const Words words = hn::TableLookupLanes(hn::BitCast(word_tag, bytes), hn::SetTableIndices(word_tag, sources));
  return hn::BitCast(byte_tag, words);
}

/// Rounds, adds the zero point and saturates.
template <int Vectors>
HWY_INLINE Bytes to_codes(const Vector (&values)[Vectors], int zero_point) {
  Words words[Vectors];
  TERCET_UNROLL for (int v = 0; v < Vectors; ++v) {
#if HWY_ARCH_X86
    // What is too low, and NaN, become the lowest integer.
    words[v] = hn::NearestIntInRange(word_tag, hn::Min(splat(256), values[v]));
#else
    words[v] = hn::NearestInt(values[v]);
#endif
  }
  const auto pair = [&](int first) TERCET_INLINE {
    const auto shorts = hn::ReorderDemote2To(short_tag, words[first], words[std::min(first + 1, Vectors - 1)]);
    return hn::SaturatedAdd(shorts, hn::Set(short_tag, static_cast<std::int16_t>(zero_point)));
  };
  // Demoting works within blocks of 16 bytes.
  return deal_words(hn::ReorderDemote2To(byte_tag, pair(0), pair(Vectors > 2 ? 2 : 0)), true);
}

}  // namespace tercet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
