// The discrete Fourier transform, of any length in n log n steps.
#include <bit>
#include <complex>
#include <numbers>

#include "core/ops/common.hpp"
#include "core/ops/walk.hpp"
#include "tercet/plugin/numeric_ops.hpp"

namespace tercet {
namespace {

using Complex = std::complex<double>;
using Line = std::vector<Complex>;

/// e^(-i pi numerator / denominator)
Complex turn(std::size_t numerator, std::size_t denominator) {
  return std::polar(1.0, -std::numbers::pi * static_cast<double>(numerator) / static_cast<double>(denominator));
}

/// The forward transform of lines of one length. A length that is no power of two becomes a convolution with a chirp,
/// as in Bluestein's algorithm.
class Transform {
 public:
  explicit Transform(std::size_t length) : size_(std::has_single_bit(length) ? length : std::bit_ceil(2 * length)) {
    for (std::size_t k = 0; k < size_ / 2; ++k) roots_.push_back(turn(2 * k, size_));
    if (size_ == length) return;
    filter_.resize(size_);
    for (std::size_t k = 0, square = 0; k < length; square = (square + 2 * k++ + 1) % (2 * length)) {
      chirp_.push_back(turn(square, length));
      filter_[k] = filter_[(size_ - k) % size_] = std::conj(chirp_.back()) / static_cast<double>(size_);
    }
    by_halves(filter_);
  }

  void operator()(Line& line) const {
    if (chirp_.empty()) return by_halves(line);
    for (std::size_t k = 0; k < chirp_.size(); ++k) line[k] *= chirp_[k];
    line.resize(size_);
    by_halves(line);
    for (std::size_t k = 0; k < size_; ++k) line[k] = std::conj(line[k] * filter_[k]);
    by_halves(line);
    line.resize(chirp_.size());
    for (std::size_t k = 0; k < chirp_.size(); ++k) line[k] = std::conj(line[k]) * chirp_[k];
  }

 private:
  void by_halves(Line& line) const {
    for (std::size_t k = 1, reversed = 0; k < size_; ++k) {
      for (std::size_t bit = size_ / 2; ((reversed ^= bit) & bit) == 0;) bit /= 2;
      if (k < reversed) std::swap(line[k], line[reversed]);
    }
    for (std::size_t half = 1; half < size_; half *= 2) {
      const std::size_t root_step = size_ / (2 * half);
      for (std::size_t start = 0; start < size_; start += 2 * half) {
        for (std::size_t k = 0; k < half; ++k) {
          const Complex odd = line[start + half + k] * roots_[k * root_step];
          line[start + half + k] = line[start + k] - odd;
          line[start + k] += odd;
        }
      }
    }
  }

  std::size_t size_;
  Line roots_;
  Line chirp_;
  Line filter_;
};

Outputs fourier_rule(const Operands& operands) {
  require_float(operands[0]);
  require_rank_between(operands[0], 2, max_rank);
  merge_sizes(operands[0].shape.back(), 2, "the last size and that of a complex number");
  const std::vector<Dim> axes = integer_list(operands[1], "the axes");
  if (is_static(axes)) normalize_axes(to_shape(axes), operands[0].rank() - 1);
  return {{operands[0].type, operands[0].shape}};
}

/// The inverse is the conjugate of the transform of the conjugate, over the length.
void transform(const KernelCall& call, bool inverse) {
  store(call.inputs[0], call.outputs[0]);
  const Shape shape(call.inputs[0].shape().begin(), call.inputs[0].shape().end() - 1);
  for (const std::int64_t axis : to_integers(call.inputs[1])) {
    const auto [outer, size, inner] = split_at(shape, axis);
    const Transform forward(size);
    Line line(size);
    for (std::int64_t index = 0; index < outer * inner; ++index) {
      Complex* const first = elements_of<Complex>(call.outputs[0]) + index / inner * size * inner + index % inner;
      for (std::int64_t k = 0; k < size; ++k) line[k] = inverse ? std::conj(first[k * inner]) : first[k * inner];
      forward(line);
      for (std::int64_t k = 0; k < size; ++k) {
        first[k * inner] = inverse ? std::conj(line[k]) / static_cast<double>(size) : line[k];
      }
    }
  }
}

OpDefinition fourier(std::string_view name, bool inverse) {
  return {.name = name,
          .version = "opset7",
          .min_inputs = 2,
          .max_inputs = 2,
          .shape_inputs = {1},
          .rule = fourier_rule,
          .kernel = floats_as(f64, [inverse](const KernelCall& call) { transform(call, inverse); })};
}

}  // namespace

const Op ops::DFT(fourier("DFT", false));
const Op ops::IDFT(fourier("IDFT", true));

}  // namespace tercet
