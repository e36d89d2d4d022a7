#include "plugins/fpga_dla/compiler/weights.hpp"

#include <algorithm>
#include <cmath>

namespace tercet::fpga {
namespace {

constexpr int least_exponent = -64;
constexpr int greatest_exponent = 63;
/// Winograd's sums are four times the convolution.
constexpr int winograd_gain_bits = 2;

/// The weights of one output lane, by step and then input lane.
class Filter {
 public:
  Filter(const Architecture& architecture, const Sweep& sweep, Mode mode)
      : architecture_(architecture),
        sweep_(sweep),
        winograd_(mode == Mode::winograd),
        lanes_(slot_words(architecture, mode)),
        columns_(sweep.tap_columns(mode) * (winograd_ ? winograd_taps : 1)),
        taps_(mode == Mode::maximum ? 0 : sweep.depth * sweep.rows.taps * columns_ * lanes_),
        transformed_(winograd_ ? sweep.filter_slots(mode) * lanes_ : 0) {}

  void read(std::int64_t output_lane) {
    std::ranges::fill(taps_, 0.0);
    const OutputLane& output = sweep_.output_lanes[output_lane];
    const std::int64_t c_vec = architecture_.c_vec;
    if (output.filter >= 0 && !taps_.empty()) {
      const std::int64_t first = output_lane / c_vec * sweep_.block_step * c_vec;
      gather(output, first + (sweep_.mode == Mode::depthwise ? output_lane % c_vec : 0));
    }
    if (winograd_) transform();
  }

  const std::vector<double>& slots() const { return winograd_ ? transformed_ : taps_; }
  int fraction_bits() const { return accumulator_fraction + (winograd_ ? winograd_gain_bits : 0); }

  /// The largest power of two for the weights with which they fit their width, and no sum can wrap.
  int shift(double bias) const {
    double peak = 0;
    for (const double weight : slots()) peak = std::max(peak, std::abs(weight));
    double reach = 0;
    for (const double weight : taps_) reach += std::abs(weight);
    // The margin covers what rounding adds to the weights.
    reach = 1.25 * (largest_feature * reach + std::abs(bias));

    int shift = -least_exponent - fraction_bits();
    if (peak > 0) shift = std::min(shift, std::ilogb(((1 << (architecture_.weight_bits - 1)) - 1) / peak));
    if (reach > 0) shift = std::min(shift, accumulator_bits - 2 - fraction_bits() - std::ilogb(reach));
    return shift;
  }

 private:
  void gather(const OutputLane& output, std::int64_t first_input) {
    const Kernel& kernel = sweep_.kernel;
    const std::int64_t group = output.filter / kernel.outputs;
    const float* values = kernel.values ? kernel.values.data<float>().data() : nullptr;
    const std::int64_t base = group * kernel.group_stride + output.filter % kernel.outputs * kernel.output_stride;
    double* tap = taps_.data();
    for (std::int64_t block = 0; block < sweep_.depth; ++block) {
      const Lane* inputs = &sweep_.input_lanes[first_input + block * architecture_.c_vec];
      for (std::int64_t u = 0; u < sweep_.rows.taps; ++u, tap += columns_ * lanes_) {
        for (std::int64_t v = 0; v < sweep_.columns.taps; ++v) {
          for (std::int64_t lane = 0; lane < lanes_; ++lane) {
            const std::int64_t channel = inputs[lane].channel - group * kernel.inputs;
            const std::int64_t y = sweep_.rows.first_tap + u * sweep_.rows.tap_step + inputs[lane].y;
            const std::int64_t x = sweep_.columns.first_tap + v * sweep_.columns.tap_step + inputs[lane].x;
            if (channel < 0 || channel >= kernel.inputs) continue;
            if (y < 0 || y >= kernel.rows || x < 0 || x >= kernel.columns) continue;
            const std::int64_t index = base + channel * kernel.input_stride + y * kernel.columns + x;
            tap[v * lanes_ + lane] = values != nullptr ? output.scale * values[index] : output.scale;
          }
        }
      }
    }
  }

  void transform() {
    for (std::int64_t step = 0; step < std::ssize(transformed_) / (tile_slots * lanes_); ++step) {
      for (std::int64_t lane = 0; lane < lanes_; ++lane) {
        const double* g = &taps_[step * winograd_taps * lanes_ + lane];
        const double g0 = g[0];
        const double g1 = g[lanes_];
        const double g2 = g[2 * lanes_];
        double* slot = &transformed_[step * tile_slots * lanes_ + lane];
        slot[0] = g0;
        slot[lanes_] = (g0 + g1 + g2) * (-2.0 / 3);
        slot[2 * lanes_] = (g0 - g1 + g2) * (-2.0 / 3);
        slot[3 * lanes_] = (g0 + 2 * g1 + 4 * g2) * (1.0 / 6);
        slot[4 * lanes_] = (g0 - 2 * g1 + 4 * g2) * (1.0 / 6);
        slot[5 * lanes_] = g2;
      }
    }
  }

  const Architecture& architecture_;
  const Sweep& sweep_;
  bool winograd_;
  std::int64_t lanes_;
  std::int64_t columns_;
  std::vector<double> taps_;
  std::vector<double> transformed_;
};

PackedWeights pack_weights(const Architecture& architecture, const Sweep& sweep, Mode mode) {
  const std::int64_t c_vec = architecture.c_vec;
  const std::int64_t slots = sweep.filter_slots(mode);
  const std::int64_t lanes = slot_words(architecture, mode);
  PackedWeights packed{Lanes(sweep.blocks * slots * lanes * c_vec), Lanes(sweep.blocks * bias_words * c_vec)};
  Filter filter(architecture, sweep, mode);
  for (std::int64_t output = 0; output < sweep.blocks * c_vec; ++output) {
    const std::int64_t block = output / c_vec;
    const OutputLane& lane = sweep.output_lanes[output];
    filter.read(output);
    const int shift = filter.shift(lane.bias);
    const double factor = std::ldexp(1.0, shift);
    for (std::int64_t slot = 0; slot < slots; ++slot) {
      std::uint16_t* to = &packed.filters[((block * slots + slot) * c_vec + output % c_vec) * lanes];
      const double* from = &filter.slots()[slot * lanes];
      for (std::int64_t input = 0; input < lanes; ++input) {
        const double scaled = from[input] * factor;
        to[input] = static_cast<std::uint16_t>(static_cast<std::int32_t>(scaled + std::copysign(0.5, scaled)));
      }
    }

    const auto bias = static_cast<std::uint64_t>(std::llround(std::ldexp(lane.bias, shift + filter.fraction_bits())));
    // Past the greatest exponent, every result but zero overflows either way.
    const auto exponent = static_cast<std::uint64_t>(std::min(-shift - filter.fraction_bits(), greatest_exponent));
    const std::uint64_t entry = (bias & ((std::uint64_t{1} << accumulator_bits) - 1)) | exponent << accumulator_bits;
    std::uint16_t* parts = &packed.biases[block * bias_words * c_vec + output % c_vec];
    for (int part = 0; part < bias_words - 1; ++part) parts[part * c_vec] = entry >> 16 * part;
    parts[(bias_words - 1) * c_vec] = half_bits(lane.slope);
  }
  return packed;
}

template <class T>
void append(std::string& key, std::span<const T> items) {
  key.append(reinterpret_cast<const char*>(items.data()), items.size_bytes());
}

/// All that the packed weights depend on.
std::string key_of(const Sweep& sweep, Mode mode) {
  const Kernel& kernel = sweep.kernel;
  Ints numbers{reinterpret_cast<std::intptr_t>(kernel.values.bytes().data()), static_cast<int>(mode)};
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

bool suits_winograd(const Kernel& kernel) {
  constexpr double greatest_peak_to_rms = 25;
  if (!kernel.values) return true;
  const std::span<const float> values = kernel.values.data<float>();
  const std::int64_t taps = kernel.rows * kernel.columns;
  const std::int64_t filters = std::ssize(values) / (kernel.inputs * taps);
  double squared_ratios = 0;
  for (std::int64_t filter = 0; filter < filters; ++filter) {
    const std::int64_t base =
        filter / kernel.outputs * kernel.group_stride + filter % kernel.outputs * kernel.output_stride;
    double peak = 0;
    double sum = 0;
    for (std::int64_t input = 0; input < kernel.inputs; ++input) {
      for (const double weight : values.subspan(base + input * kernel.input_stride, taps)) {
        peak = std::max(peak, weight * weight);
        sum += weight * weight;
      }
    }
    if (sum > 0) squared_ratios += peak / sum * static_cast<double>(kernel.inputs * taps);
  }
  return squared_ratios <= greatest_peak_to_rms * greatest_peak_to_rms * static_cast<double>(filters);
}

std::shared_ptr<const PackedWeights> WeightPacker::pack(const Sweep& sweep, Mode mode) {
  Entry& entry = entries_[key_of(sweep, mode)];
  std::shared_ptr<const PackedWeights> packed = entry.packed.lock();
  if (!packed) {
    packed = std::make_shared<const PackedWeights>(pack_weights(architecture_, sweep, mode));
    entry = {sweep.kernel.values, packed};
  }
  return packed;
}

void WeightPacker::forget_unused() {
  std::erase_if(entries_, [](const auto& entry) { return entry.second.packed.expired(); });
}

}  // namespace tercet::fpga
