#include "plugins/cpu/machine_model.hpp"

#include <algorithm>
#include <cstdlib>
#include <string_view>

#include "plugins/cpu/simd/scaled_gemm.hpp"
#include "tercet/plugin/axes.hpp"

namespace tercet::cpu {
namespace {

/// For the three words of a step, on one vector of sums.
constexpr double paired_step_cycles = 1.2;
constexpr double unpaired_step_cycles = 1.55;
/// To start, finish and store a vector of sums.
constexpr double plain_sum_cycles = 1.5;
constexpr double scaled_sum_cycles = 3.5;
/// To scale a row of A: for the row, each of its runs, and each vector.
constexpr double row_cycles = 22;
constexpr double run_cycles = 5;
constexpr double vector_cycles = 4;
/// Scaling must gain this much to be worth the time that it adds to compiling.
constexpr double least_gain = 1.04;

double fetch_cycles(Arithmetic arithmetic, const ProductSize& size) {
  const Index words = ScaledSum{arithmetic, size.depth}.words() * round_up(size.columns, vector_unit().lanes);
  return static_cast<double>(words) * sizeof(float) / weight_bytes_per_cycle;
}

}  // namespace

bool pairing_pays() {
  if (const char* const setting = std::getenv("TERCET_CPU_PAIRING")) return std::string_view(setting) != "0";
#ifdef __x86_64__
  return __builtin_cpu_is("amd");
#else
  return false;
#endif
}

double compute_cycles(Arithmetic arithmetic, const ProductSize& size) {
  const auto real = [](Index number) { return static_cast<double>(number); };
  const Index lanes = vector_unit().lanes;
  const double vectors = real(ceil_div(size.columns, lanes));
  if (arithmetic == Arithmetic::plain) {
    return real(size.rows) * vectors * (real(size.depth) / vector_multiplies_per_cycle + plain_sum_cycles);
  }
  // With one vector of columns, loading the words of A is the limit.
  const double step = is_paired(arithmetic) && vectors > 1 ? paired_step_cycles : unpaired_step_cycles;
  const double scaling = row_cycles + run_cycles * real(size.runs) + vector_cycles * real(ceil_div(size.depth, lanes));
  const double steps = real(ScaledSum{arithmetic, size.depth}.steps());
  return real(size.rows) * (vectors * (steps * step + scaled_sum_cycles) + scaling);
}

ArithmeticChoice choose_arithmetic(Precision precision, const ProductSize& size) {
  const auto choice_of = [&](Arithmetic arithmetic) {
    return ArithmeticChoice{arithmetic, std::max(compute_cycles(arithmetic, size), fetch_cycles(arithmetic, size))};
  };
  ArithmeticChoice best = choice_of(Arithmetic::plain);
  for (const Arithmetic arithmetic : {Arithmetic::paired, Arithmetic::integer, Arithmetic::paired_integer}) {
    if (is_integer(arithmetic) && precision != Precision::bfp16) continue;
    if ((is_paired(arithmetic) && !pairing_pays()) || !has_kernel_for(arithmetic)) continue;
    if (const ArithmeticChoice choice = choice_of(arithmetic); choice.cycles * least_gain < best.cycles) best = choice;
  }
  return best;
}

}  // namespace tercet::cpu
