#include "plugins/fpga_dla/emulator/regrouping.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

namespace tercet::fpga {
namespace {

/// e^x is about `power` * 2^(whole - 16).
struct Exponential {
  std::int64_t whole;
  std::uint64_t power;
};

std::array<std::uint64_t, 64> powers_of_two(double steps) {
  std::array<std::uint64_t, 64> powers{};
  for (int i = 0; i < std::ssize(powers); ++i) powers[i] = std::llround(std::exp2(16 + i / steps));
  return powers;
}

Exponential exponential(Half x) {
  constexpr double log2_e = 94548.0 / 65536;
  static const std::array coarse = powers_of_two(64);
  static const std::array fine = powers_of_two(4096);
  const auto logarithm = static_cast<std::int64_t>(std::floor(value_of(x) * log2_e * 4096));
  return {logarithm >> 12, coarse[logarithm >> 6 & 63] * fine[logarithm & 63] >> 16};
}

std::int64_t distance(std::int64_t high, std::int64_t low) { return std::min<std::int64_t>(high - low, 63); }

}  // namespace

bool is_well_regrouped(const Compute& compute, int lanes) {
  const bool normalises = compute.softmax_lanes != 0;
  const bool permutes = compute.permute_words != 0;
  if (!normalises && !permutes) return true;
  if (compute.mode != Mode::maximum || compute.pool != Pool::bypass || (normalises && permutes)) return false;
  if (normalises) return compute.height > 1 && compute.softmax_lanes <= lanes;
  return std::max(compute.permute_words, compute.permute_lanes) <= compute.width && compute.width <= lanes;
}

Regrouper::Regrouper(const Compute& compute, int lanes, Write write)
    : compute_(&compute), lanes_(lanes), write_(std::move(write)), word_(lanes), sums_(lanes) {}

void Regrouper::add_row(const RowPlace& place, const Half* row) {
  if (compute_->pool != Pool::bypass) {
    pool(place, row);
  } else if (compute_->softmax_lanes != 0) {
    softmax(place, row);
  } else if (compute_->permute_words != 0) {
    permute(place, row);
  } else {
    for (std::int64_t column = 0; column < compute_->width; ++column) write_(place, column, row + column * lanes_);
  }
}

void Regrouper::pool(const RowPlace& place, const Half* row) {
  const std::int64_t span = compute_->pool_span;
  for (std::int64_t column = 0; column < compute_->width; ++column) {
    add_to_group(row + column * lanes_);
    if (span > 0 && (column + 1 == compute_->width || (column + 1) % span == 0)) {
      write_(place, column / span, finish_group());
    }
  }
  if (span == 0 && place.row + 1 == compute_->height) write_({place.block, place.image, 0}, 0, finish_group());
}

void Regrouper::add_to_group(const Half* word) {
  const double weight = static_cast<double>(compute_->pool_weight) * power_of_two(accumulator_fraction);
  for (std::int64_t lane = 0; lane < lanes_; ++lane) {
    if (compute_->pool == Pool::sum) {
      sums_[lane] += static_cast<std::int64_t>(std::floor(value_of(word[lane]) * weight));
    } else {
      word_[lane] = is_empty_ ? word[lane] : larger(word_[lane], word[lane]);
    }
  }
  is_empty_ = false;
}

const Half* Regrouper::finish_group() {
  if (compute_->pool == Pool::sum) {
    for (std::int64_t lane = 0; lane < lanes_; ++lane) word_[lane] = round_(sums_[lane], compute_->pool_exponent);
    std::ranges::fill(sums_, 0);
  }
  is_empty_ = true;
  return word_.data();
}

void Regrouper::softmax(const RowPlace& place, const Half* row) {
  if (place.row == 0) {
    top_ = exponential(*row).whole;
    total_ = 0;
  }
  std::vector<Exponential> terms;
  for (std::int64_t column = 0; column < compute_->width; ++column, row += lanes_) {
    terms.resize(column + 1 < compute_->width ? lanes_ : compute_->softmax_lanes);
    std::transform(row, row + terms.size(), terms.begin(), exponential);
    const std::int64_t old_top = top_;
    for (const Exponential& term : terms) top_ = std::max(top_, term.whole);
    if (place.row == 0) {
      total_ >>= distance(top_, old_top);
      for (const Exponential& term : terms) total_ += term.power << 16 >> distance(top_, term.whole);
      continue;
    }
    const int dropped = std::bit_width(total_) - 17;
    const std::uint64_t quotient = ((std::uint64_t{1} << 33) - 1) / (total_ >> dropped);
    std::ranges::fill(word_, 0);
    std::ranges::transform(terms, word_.begin(), [&](const Exponential& term) {
      return round_(term.power * quotient, -distance(top_, term.whole) - dropped - 17);
    });
    write_({place.block, place.image, place.row - 1}, column, word_.data());
  }
}

void Regrouper::permute(const RowPlace& place, const Half* row) {
  const std::int64_t kept = place.row + 1 < compute_->height ? compute_->width : compute_->permute_lanes;
  for (std::int64_t column = 0; column < compute_->permute_words; ++column) {
    for (std::int64_t lane = 0; lane < lanes_; ++lane) word_[lane] = lane < kept ? row[lane * lanes_ + column] : 0;
    write_(place, column, word_.data());
  }
}

}  // namespace tercet::fpga
