#pragma once

#include "plugins/cpu/simd/finish.hpp"

namespace tercet::cpu {

/// How a matrix product multiplies. All but `plain` work on scaled operands: each row of A and each column of B is
/// brought to one size, and is stored as 32-bit words that hold one float or two 16-bit integers.
///
/// The paired ones use Winograd's identity `a0 b0 + a1 b1 = (a0 + b1)(a1 + b0) - a0 a1 - b0 b1`, whose last two terms
/// are summed once for each row and column. It trades a multiply for two additions, which pays on processors whose
/// adders are separate from their multipliers. Two words in three are paired, which keeps both busy.
enum class Arithmetic : std::uint8_t { plain, paired, integer, paired_integer };

constexpr bool is_paired(Arithmetic how) { return how == Arithmetic::paired || how == Arithmetic::paired_integer; }
constexpr bool is_integer(Arithmetic how) { return how == Arithmetic::integer || how == Arithmetic::paired_integer; }

/// What follows a kernel's name in the counters.
constexpr const char* name_suffix(Arithmetic how) {
  if (is_integer(how)) return is_paired(how) ? "_paired_int16" : "_int16";
  return is_paired(how) ? "_paired" : "";
}

/// The terms of one scaled sum. Step j of the kernel takes words j, j + steps and j + 2 steps, and pairs the first two.
struct ScaledSum {
  /// The kernels' buffers are made for this many. It holds for integers as for floats.
  static constexpr Index max_terms = 1536;
  /// Each row and column has two more words: the factor that undoes its scaling, and where its sums start.
  static constexpr Index extra_words = 2;

  Arithmetic arithmetic;
  Index terms = 0;

  constexpr Index terms_per_word() const { return is_integer(arithmetic) ? 2 : 1; }
  constexpr Index words() const { return is_integer(arithmetic) ? (terms + 1) / 2 : terms; }
  constexpr Index steps() const { return (words() + 2) / 3; }
  constexpr Index stored_words() const { return 3 * steps() + extra_words; }
  /// An odd number of cache lines, so that rows fall into different sets.
  constexpr Index row_stride() const { return ((stored_words() + 15) / 16 | 1) * 16; }
};

}  // namespace tercet::cpu
