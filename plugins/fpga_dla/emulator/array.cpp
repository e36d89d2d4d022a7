#include "plugins/fpga_dla/emulator/array.hpp"

#include <atomic>
#include <cmath>

#include "plugins/fpga_dla/emulator/feeder.hpp"
#include "tercet/plugin/parallel.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plugins/fpga_dla/emulator/array.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tercet::fpga::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

/// The array at work on a group of items at a time. A dot product has fewer than 53 bits, so
/// doubles hold it exactly, even with the step's power of two applied to the features beforehand.
template <int Lanes>
class Array {
 public:
  Array(const OnChip& chip, const Compute& compute, const Slab& slab) : chip_(chip), compute_(compute), slab_(slab) {
    const Half lowest = half_sign | largest_narrow(chip.architecture().mantissa_bits);
    std::ranges::fill(padding_, compute.mode == Mode::maximum ? lowest : Half{0});
  }

  /// True if a result overflowed.
  bool run(std::int64_t first_group, std::int64_t end_group) {
    for (std::int64_t group = first_group; group < end_group; ++group) {
      for (int item = 0; item < group_items; ++item)
        items_[item] = item_at(compute_, slab_, group * group_items + item);
      if (compute_.is_dense()) {
        convolve();
      } else {
        reduce_each_lane();
      }
    }
    return overflowed_;
  }

 private:
  using Features = double[group_items][Lanes];
  using Sums = std::uint64_t[group_items][Lanes];

  const Half* word(Site site) const { return word_at(chip_, compute_, site, padding_); }

  Half* result(std::int64_t block, std::int64_t position) const {
    return slab_.results + ((block - slab_.first_block) * slab_.rows * compute_.width + position) * Lanes;
  }

  const std::int16_t* filters(std::int64_t block, const Steps& steps, int slots_per_step, int slot) const {
    const std::int64_t step = block * compute_.steps() + steps.index();
    return chip_.filters(chip_.architecture().tile_slots * compute_.filter_line + slots_per_step * step + slot);
  }

  static int largest_exponent(const Half* word) {
    Half largest = 0;
    for (int lane = 0; lane < Lanes; ++lane) largest = std::max(largest, static_cast<Half>(word[lane] & ~half_sign));
    return exponent_of(largest);
  }

  /// q(x, E) * 2^(E - F - 1)
  HWY_INLINE void quantize(const Half* word, int shared_exponent, double* HWY_RESTRICT features) const {
    const int bits = chip_.architecture().feature_bits;
    const double scale = power_of_two(shared_exponent - bits - 1);
    for (int lane = 0; lane < Lanes; ++lane) {
      const int shift = std::min(shared_exponent - exponent_of(word[lane]) + half_fraction_bits + 1, 31);
      const int size = ((mantissa_of(word[lane]) << bits >> shift) + 1) >> 1;
      features[lane] = (word[lane] >= half_sign ? -size : size) * scale;
    }
  }

  Site along_row(int columns) const { return {columns * compute_.input_column_stride, 0, columns * compute_.x_step}; }

  void feed_direct(int item, Site site) {
    const Half* const x = word(site);
    quantize(x, largest_exponent(x), features_[0][item]);
  }

  void feed_winograd(int item, Site site) {
    const Half* x[winograd_inputs];
    int largest = 0;
    for (int a = 0; a < winograd_inputs; ++a) {
      x[a] = word(site + along_row(a));
      largest = std::max(largest, largest_exponent(x[a]));
    }
    double d[winograd_inputs][Lanes];
    for (int a = 0; a < winograd_inputs; ++a) quantize(x[a], largest + winograd_guard_bits, d[a]);
    for (int k = 0; k < Lanes; ++k) {
      features_[0][item][k] = 4 * d[0][k] - 5 * d[2][k] + d[4][k];
      features_[1][item][k] = -4 * d[1][k] - 4 * d[2][k] + d[3][k] + d[4][k];
      features_[2][item][k] = 4 * d[1][k] - 4 * d[2][k] - d[3][k] + d[4][k];
      features_[3][item][k] = -2 * d[1][k] - d[2][k] + 2 * d[3][k] + d[4][k];
      features_[4][item][k] = 2 * d[1][k] - d[2][k] - 2 * d[3][k] + d[4][k];
      features_[5][item][k] = 4 * d[1][k] - 5 * d[3][k] + d[5][k];
    }
  }

  void feed(Site offset) {
    for (int item = 0; item < group_items && items_[item].outputs > 0; ++item) {
      const Site site = items_[item].site + offset;
      compute_.mode == Mode::winograd ? feed_winograd(item, site) : feed_direct(item, site);
    }
  }

  /// Adds one step's terms for every item and output lane.
  static HWY_NOINLINE void add_terms(const Features& features, const std::int16_t* weights, Sums& sums) {
    constexpr hn::CappedTag<double, Lanes> real;
    constexpr hn::Rebind<std::int16_t, decltype(real)> narrow;
    constexpr hn::Rebind<std::int32_t, decltype(real)> integer;
    constexpr hn::Rebind<std::uint64_t, decltype(real)> wide;
    constexpr int width = hn::MaxLanes(real);
    constexpr int vectors = std::min(Lanes / width, HWY_TARGET <= HWY_AVX3 || HWY_ARCH_ARM_A64 ? 4 : 2);
    for (int first = 0; first < Lanes; first += vectors * width) {
      hn::Vec<decltype(real)> dots[group_items * vectors];
      HWY_UNROLL(24) for (auto& dot : dots) dot = hn::Zero(real);
      for (int lane = 0; lane < Lanes; ++lane) {
        hn::Vec<decltype(real)> w[vectors];
        HWY_UNROLL(4) for (int v = 0; v < vectors; ++v) {
          const auto packed = hn::LoadU(narrow, weights + lane * Lanes + first + v * width);
          w[v] = hn::PromoteTo(real, hn::PromoteTo(integer, packed));
        }
        HWY_UNROLL(24) for (int i = 0; i < group_items * vectors; ++i) {
          dots[i] = hn::MulAdd(hn::Set(real, features[i / vectors][lane]), w[i % vectors], dots[i]);
        }
      }
      HWY_UNROLL(24) for (int i = 0; i < group_items * vectors; ++i) {
        std::uint64_t* const sum = &sums[i / vectors][first + i % vectors * width];
        const auto term = hn::ConvertInRangeTo(hn::RebindToSigned<decltype(wide)>(), hn::Floor(dots[i]));
        hn::StoreU(hn::Add(hn::LoadU(wide, sum), hn::BitCast(wide, term)), wide, sum);
      }
    }
  }

  void finish(const std::uint64_t* sums, std::int64_t block, std::int64_t position) {
    const std::uint64_t* const biases = chip_.biases_and_exponents(compute_.bias_entry + block);
    Half* const HWY_RESTRICT out = result(block, position);
    Rounder round;
    for (int k = 0; k < Lanes; ++k) {
      out[k] = round(sums[k] + biases[k], static_cast<std::int64_t>(biases[k]) >> accumulator_bits);
    }
    if (chip_.architecture().is_binary()) {
      const Half* const gains = chip_.gains(compute_.bias_entry + block);
      for (int k = 0; k < Lanes; ++k) out[k] = round(value_of(out[k]) * value_of(gains[k]));
    }
    overflowed_ |= round.overflowed();
  }

  void finish_winograd(const Sums* m, std::int64_t block, int item) {
    std::uint64_t sums[winograd_outputs][Lanes];
    for (int k = 0; k < Lanes; ++k) {
      const std::uint64_t near_sum = m[1][item][k] + m[2][item][k];
      const std::uint64_t near_difference = m[1][item][k] - m[2][item][k];
      const std::uint64_t far_sum = m[3][item][k] + m[4][item][k];
      const std::uint64_t far_difference = m[3][item][k] - m[4][item][k];
      sums[0][k] = m[0][item][k] + near_sum + far_sum;
      sums[1][k] = near_difference + 2 * far_difference;
      sums[2][k] = near_sum + 4 * far_sum;
      sums[3][k] = near_difference + 8 * far_difference + 4 * m[5][item][k];
    }
    for (int j = 0; j < items_[item].outputs; ++j) finish(sums[j], block, items_[item].position + j);
  }

  void convolve() {
    const bool winograd = compute_.mode == Mode::winograd;
    const int slots = winograd ? winograd_inputs : 1;
    // A vector step is a direct step for each slot of the tile.
    const int turns = compute_.mode == Mode::vector ? chip_.architecture().tile_slots : 1;
    std::fill_n(&sums_[0][0][0], slab_.blocks * slots * group_items * Lanes, 0);
    for (Steps steps(compute_); !steps.done(); steps.advance()) {
      for (int turn = 0; turn < turns; ++turn) {
        for (int b = 0; b < slab_.blocks; ++b) {
          const std::int64_t block = slab_.first_block + b;
          if (b == 0 || compute_.input_block_stride != 0) feed(steps.offset(block) + along_row(turn));
          for (int a = 0; a < slots; ++a) {
            add_terms(features_[a], filters(block, steps, slots * turns, a + turn), sums_[b * slots + a]);
          }
        }
      }
    }
    for (int b = 0; b < slab_.blocks; ++b) {
      for (int item = 0; item < group_items && items_[item].outputs > 0; ++item) {
        if (winograd) {
          finish_winograd(&sums_[b * slots], slab_.first_block + b, item);
        } else {
          finish(sums_[b][item], slab_.first_block + b, items_[item].position);
        }
      }
    }
  }

  void filter_depthwise(std::int64_t block, const Item& item) {
    std::uint64_t sums[Lanes] = {};
    for (Steps steps(compute_); !steps.done(); steps.advance()) {
      const Half* const x = word(item.site + steps.offset(block));
      const std::int16_t* const w = filters(block, steps, 1, 0);
      for (int k = 0; k < Lanes; ++k) {
        sums[k] += static_cast<std::int64_t>(std::floor(value_of(x[k]) * w[k] * power_of_two(accumulator_fraction)));
      }
    }
    finish(sums, block, item.position);
  }

  void find_maximum(std::int64_t block, const Item& item) const {
    Half* const HWY_RESTRICT out = result(block, item.position);
    std::fill_n(out, Lanes, Half{0xFFFF});
    for (Steps steps(compute_); !steps.done(); steps.advance()) {
      const Half* const x = word(item.site + steps.offset(block));
      for (int k = 0; k < Lanes; ++k) out[k] = larger(out[k], x[k]);
    }
  }

  void reduce_each_lane() {
    for (std::int64_t block = slab_.first_block; block < slab_.first_block + slab_.blocks; ++block) {
      for (const Item& item : items_) {
        if (item.outputs == 0) break;
        compute_.mode == Mode::depthwise ? filter_depthwise(block, item) : find_maximum(block, item);
      }
    }
  }

  /// One for each of a Winograd step's six products; the direct mode uses the first.
  alignas(64) Features features_[winograd_inputs] = {};
  alignas(64) Sums sums_[max_slab_blocks * winograd_inputs];
  const OnChip& chip_;
  const Compute& compute_;
  const Slab& slab_;
  Item items_[group_items];
  Half padding_[Lanes];
  bool overflowed_ = false;
};

bool run_groups(const OnChip& chip, const Compute& compute, const Slab& slab, std::int64_t first, std::int64_t end) {
  switch (chip.architecture().c_vec) {
    case 4: return Array<4>(chip, compute, slab).run(first, end);
    case 8: return Array<8>(chip, compute, slab).run(first, end);
    case 16: return Array<16>(chip, compute, slab).run(first, end);
    case 32: return Array<32>(chip, compute, slab).run(first, end);
    default: return Array<64>(chip, compute, slab).run(first, end);
  }
}

}  // namespace
}  // namespace tercet::fpga::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercet::fpga {

HWY_EXPORT(run_groups);

bool run_array(const OnChip& chip, const Compute& compute, const Slab& slab) {
  constexpr std::int64_t least_steps_per_task = 64;
  const std::int64_t groups = (slab.rows * items_per_row(compute) - 1) / group_items + 1;
  const std::int64_t grain = 1 + least_steps_per_task / (slab.blocks * compute.steps());
  std::atomic<bool> overflowed = false;
  for_ranges(groups, grain, [&](std::int64_t first, std::int64_t end) {
    if (HWY_DYNAMIC_DISPATCH(run_groups)(chip, compute, slab, first, end)) overflowed = true;
  });
  return overflowed;
}

}  // namespace tercet::fpga
#endif
