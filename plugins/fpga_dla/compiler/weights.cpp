#include "plugins/fpga_dla/compiler/weights.hpp"

#include <algorithm>
#include <cmath>

#include "plugins/fpga_dla/compiler/filter.hpp"
#include "tercet/plugin/axes.hpp"

namespace tercet::fpga {
namespace {

constexpr int least_exponent = -64;
constexpr int greatest_exponent = 63;
/// Winograd's sums are four times the convolution.
constexpr int winograd_gain_bits = 2;

/// What turns a lane's sum into its result: `gain * (sum + bias) * 2^exponent`.
struct Scaling {
  std::int64_t bias = 0;
  int exponent = 0;
  /// A binary array's.
  Half gain = 0;
};

/// Where the weights of one output lane go in a block's slots.
struct FilterPlace {
  std::uint16_t* first;
  std::int64_t slot_stride;
  std::int64_t output_lane;
};

double peak_of(const std::vector<double>& weights) {
  double peak = 0;
  for (const double weight : weights) peak = std::max(peak, std::abs(weight));
  return peak;
}

/// Scales the filter by the largest power of two with which its weights fit their width, and no sum can wrap.
Scaling write_integers(const Architecture& architecture, const Filter& filter, Mode mode, double bias,
                       FilterPlace place) {
  const int fraction_bits =
      accumulator_fraction + architecture.weight_shift() + (mode == Mode::winograd ? winograd_gain_bits : 0);
  const double peak = peak_of(filter.slots());
  double reach = 0;
  for (const double weight : filter.taps()) reach += std::abs(weight);
  // The margin covers what rounding adds to the weights.
  reach = 1.25 * (largest_feature * reach + std::abs(bias));

  int shift = -least_exponent - fraction_bits;
  if (peak > 0) shift = std::min(shift, std::ilogb(((1 << (architecture.weight_bits - 1)) - 1) / peak));
  if (reach > 0) shift = std::min(shift, accumulator_bits - 2 - fraction_bits - std::ilogb(reach));

  const double factor = std::ldexp(1.0, shift);
  const int weight_shift = architecture.weight_shift();
  for (std::span<const double> slot = filter.slots(); !slot.empty(); slot = slot.subspan(filter.lanes())) {
    std::ranges::transform(slot.first(filter.lanes()), place.first, [&](double weight) {
      return static_cast<std::int32_t>(weight * factor + std::copysign(0.5, weight)) << weight_shift;
    });
    place.first += place.slot_stride;
  }
  return {std::llround(std::ldexp(bias, shift + fraction_bits)), -shift - fraction_bits};
}

/// Leaves the filter's one size to the gain and the exponent. Taken twice, a weight is the mean of its two signs.
Scaling write_signs(const Architecture& architecture, const Filter& filter, bool twice, double bias,
                    FilterPlace place) {
  for (int turn = 0; turn < (twice ? 2 : 1); ++turn) {
    for (std::span<const double> slot = filter.slots(); !slot.empty(); slot = slot.subspan(filter.lanes())) {
      const auto sign = [&](double weight) { return weight < 0 || (weight == 0 && turn == 1) ? half_sign : Half{0}; };
      const bool is_diagonal = filter.lanes() == 1;
      if (is_diagonal) std::fill_n(place.first, architecture.c_vec, sign(0));
      std::ranges::transform(slot.first(filter.lanes()), place.first + (is_diagonal ? place.output_lane : 0), sign);
      place.first += place.slot_stride;
    }
  }
  const int fraction_bits = accumulator_fraction + architecture.weight_shift() + (twice ? 1 : 0);
  // Weights so small that the bias would not fit beside their sum hardly count, and may as well be larger.
  const double size =
      std::max(peak_of(filter.slots()), std::ldexp(std::abs(bias), fraction_bits + 3 - accumulator_bits));
  const int exponent = std::max(std::ilogb(size), least_exponent + fraction_bits);
  const Half gain = half_bits(std::ldexp(size, -exponent));
  return {gain == 0 ? 0 : std::llround(std::ldexp(bias / value_of(gain), fraction_bits - exponent)),
          exponent - fraction_bits, gain};
}

/// `parts` is the lane's first, and the others follow a word apart.
void write_bias_entry(const Architecture& architecture, const Scaling& scaling, double slope, std::uint16_t* parts) {
  // Past the greatest exponent, every result but zero overflows either way.
  const auto exponent = static_cast<std::uint64_t>(std::min(scaling.exponent, greatest_exponent));
  const std::uint64_t entry = (scaling.bias & ((std::uint64_t{1} << accumulator_bits) - 1)) | exponent
                                                                                                  << accumulator_bits;
  for (int part = 0; part < bias_sum_words; ++part) parts[part * architecture.c_vec] = entry >> lane_bits * part;
  if (architecture.is_binary()) parts[bias_sum_words * architecture.c_vec] = scaling.gain;
  parts[(architecture.bias_words() - 1) * architecture.c_vec] = half_bits(slope);
}

std::int64_t block_bytes_of(const Architecture& architecture, const Sweep& sweep, Mode mode) {
  return sweep.filter_slots(architecture, mode) * slot_words(architecture, mode) * architecture.filter_bytes();
}

PackedWeights pack_weights(const Architecture& architecture, const Sweep& sweep, Mode mode) {
  const std::int64_t c_vec = architecture.c_vec;
  const std::int64_t lanes = mode == Mode::depthwise ? 1 : c_vec;
  const Packing packing = packing_of(architecture, Target::filters);
  const std::int64_t block_bytes = block_bytes_of(architecture, sweep, mode);
  Bytes filters(round_up(sweep.blocks * block_bytes, architecture.bus_bytes));
  Lanes slots(sweep.filter_slots(architecture, mode) * lanes * c_vec);
  Lanes biases(sweep.blocks * architecture.bias_words() * c_vec);
  Filter filter(architecture, sweep, mode);
  for (std::int64_t block = 0; block < sweep.blocks; ++block) {
    for (std::int64_t k = 0; k < c_vec; ++k) {
      const OutputLane& lane = sweep.output_lanes[block * c_vec + k];
      filter.read(block * c_vec + k);
      const FilterPlace place{slots.empty() ? nullptr : &slots[k * lanes], lanes * c_vec, k};
      const Scaling scaling = architecture.is_binary()
                                  ? write_signs(architecture, filter, sweep.twice, lane.bias, place)
                                  : write_integers(architecture, filter, mode, lane.bias, place);
      write_bias_entry(architecture, scaling, lane.slope, &biases[block * architecture.bias_words() * c_vec + k]);
    }
    packing.pack(slots, std::span(filters).subspan(block * block_bytes));
  }
  return {std::move(filters), pack_for_bus(architecture, Target::biases, biases)};
}

template <class T>
void append(std::string& key, std::span<const T> items) {
  key.append(reinterpret_cast<const char*>(items.data()), items.size_bytes());
}

/// All that the packed weights depend on.
std::string key_of(const Sweep& sweep, Mode mode) {
  const Kernel& kernel = sweep.kernel;
  const auto address = [](const Tensor& values) { return reinterpret_cast<std::intptr_t>(values.bytes().data()); };
  Ints numbers{address(kernel.values), address(kernel.state_values), static_cast<int>(mode),
               static_cast<int>(sweep.mode)};
  numbers.insert(numbers.end(),
                 {sweep.blocks, sweep.depth, sweep.block_step, kernel.outputs, kernel.inputs, kernel.rows,
                  kernel.columns, kernel.group_stride, kernel.output_stride, kernel.input_stride});
  for (const Axis& axis : {sweep.rows, sweep.columns}) {
    numbers.insert(numbers.end(), {axis.taps, axis.first_tap, axis.tap_step});
  }
  std::string key;
  append<std::int64_t>(key, numbers);
  append<OutputLane>(key, sweep.output_lanes);
  append<Lane>(key, sweep.input_lanes);
  return key;
}

}  // namespace

std::shared_ptr<const PackedWeights> WeightPacker::pack(const Sweep& sweep, Mode mode) {
  const auto [place, is_new] = entries_.try_emplace(key_of(sweep, mode), Entry{sweep.kernel.values, {}});
  if (work_ == Work::count) {
    if (is_new) counted_bytes_ += sweep.blocks * block_bytes_of(architecture_, sweep, mode);
    return std::make_shared<const PackedWeights>();
  }
  Entry& entry = place->second;
  std::shared_ptr<const PackedWeights> packed = entry.packed.lock();
  if (!packed) {
    packed = std::make_shared<const PackedWeights>(pack_weights(architecture_, sweep, mode));
    entry.packed = packed;
  }
  return packed;
}

void WeightPacker::forget_unused() {
  std::erase_if(entries_, [](const auto& entry) { return entry.second.packed.expired(); });
}

}  // namespace tercet::fpga
