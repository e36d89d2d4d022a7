#include "plugins/cpu/simd/gates.hpp"

#include "tercet/plugin/recurrent.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plugins/cpu/simd/gates.cpp"
#include <hwy/foreach_target.h>

#include "plugins/cpu/simd/functions-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tercet::cpu::HWY_NAMESPACE {
namespace {

/// Beyond this a sigmoid is 0 or 1 but for 1e-13. A smaller one would make subnormal products, which are slow.
constexpr float saturation = 30;

HWY_INLINE Vector sigmoid(Vector x) { return times_sigmoid(splat(1), at_least(x, splat(-saturation))); }

HWY_INLINE Vector activate(GateActivation activation, Vector x) {
  if (activation == GateActivation::sigmoid) return sigmoid(x);
  return activation == GateActivation::tanh ? tanh(x) : at_least(x, hn::Zero(tag));
}

void run_gates(const GateRow& given) {
  const GateRow row = given;
  const auto gate = [&](int which, Vector sum) TERCET_INLINE {
    return activate(row.activations[which], row.clip > 0 ? clamp(sum, -row.clip, row.clip) : sum);
  };
  for (Index unit = 0; unit < row.units; unit += lanes) {
    const auto sum = [&](Index block) TERCET_INLINE { return load(row.sums + block * row.gate_stride + unit); };
    Vector next;
    if (row.step == GateStep::rnn) {
      next = gate(0, sum(0));
    } else if (row.step == GateStep::lstm) {
      const Vector cell =
          hn::MulAdd(gate(0, sum(0)), load(row.extra + unit), hn::Mul(gate(0, sum(1)), gate(1, sum(2))));
      store(cell, row.extra + unit);
      next = hn::Mul(gate(0, sum(3)), activate(row.activations[2], cell));
    } else if (row.step == GateStep::gru_reset) {
      store(hn::Mul(gate(0, sum(1)), load(row.h + unit)), row.extra + unit);
      continue;
    } else {
      const bool is_reset = row.step == GateStep::gru_after_reset;
      const Vector fresh = gate(1, is_reset ? sum(2) : hn::MulAdd(gate(0, sum(1)), load(row.extra + unit), sum(2)));
      next = hn::MulAdd(gate(0, sum(0)), hn::Sub(load(row.h + unit), fresh), fresh);
    }
    store(next, row.next_h + unit);
    store(next, row.y + unit, row.units - unit);
  }
}

}  // namespace
}  // namespace tercet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercet::cpu {

HWY_EXPORT(run_gates);

void apply_gates(const GateRow& row) { HWY_DYNAMIC_DISPATCH(run_gates)(row); }

}  // namespace tercet::cpu
#endif
