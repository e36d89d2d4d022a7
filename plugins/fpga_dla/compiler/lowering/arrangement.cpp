#include "plugins/fpga_dla/compiler/lowering/arrangement.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "plugins/fpga_dla/compiler/lowering/moving.hpp"
#include "plugins/fpga_dla/compiler/lowering/reshaping.hpp"
#include "tercet/plugin/axes.hpp"

namespace tercet::fpga {
namespace {

/// With as few digits as can be.
Arrangement merged(Arrangement x) {
  for (Digits* digits : {&x.channels, &x.positions}) {
    Digits fewer;
    for (const Digit digit : *digits) {
      if (digit.size == 1) continue;
      if (fewer.empty() || fewer.back().weight != digit.size * digit.weight) fewer.emplace_back();
      fewer.back() = {fewer.back().size * digit.size, digit.weight};
    }
    *digits = std::move(fewer);
  }
  return x;
}

/// Makes each of these weights a border between digits. False if a digit does not divide there.
bool split(Arrangement& x, const Ints& weights) {
  for (const std::int64_t weight : weights) {
    for (Digits* digits : {&x.channels, &x.positions}) {
      const auto across = std::ranges::find_if(
          *digits, [&](Digit digit) { return digit.weight < weight && weight < digit.size * digit.weight; });
      if (across == digits->end()) continue;
      const Digit whole = *across;
      if (weight % whole.weight != 0 || whole.size * whole.weight % weight != 0) return false;
      *across = {weight / whole.weight, whole.weight};
      digits->insert(across, {whole.size * whole.weight / weight, weight});
    }
  }
  return true;
}

/// The most neighbouring elements that no border of x's digits, nor one of these, cuts.
std::int64_t common_run(const Arrangement& x, const Ints& borders) {
  std::int64_t run = x.elements();
  const auto divide = [&](std::int64_t weight) { run = weight > 1 ? std::gcd(run, weight) : run; };
  std::ranges::for_each(borders, divide);
  std::ranges::for_each(x.channels, divide, &Digit::weight);
  std::ranges::for_each(x.positions, divide, &Digit::weight);
  return run;
}

/// The position digit to swap with the lanes: the largest that belongs there, or else the largest, which the next
/// swap takes out again. Past the end stands for one of size 1, which leaves a single channel.
std::size_t digit_to_swap(const Digits& positions, Digit channel) {
  if (channel.size == 1) return positions.size();
  const auto merit = [&](Digit digit) { return std::pair(is_part_of(digit, channel), digit.size); };
  return std::ranges::max_element(positions, {}, merit) - positions.begin();
}

/// All of x's channel digits are parts of `channel`.
Arrangement renumbered(Arrangement x, Digit channel) {
  for (std::int64_t& lane : x.map.lanes) {
    if (lane < 0) continue;
    std::int64_t rest = std::exchange(lane, 0);
    for (auto digit = x.channels.rbegin(); digit != x.channels.rend(); rest /= digit->size, ++digit) {
      lane += rest % digit->size * (digit->weight / channel.weight);
    }
  }
  x.channels = {channel};
  return merged(std::move(x));
}

}  // namespace

Arrangement Arrangement::of(FeatureMap x) {
  const Digit position{x.view.height * x.view.width, 1};
  const Digit channel{x.channels, position.size};
  x.writers.clear();
  return merged({std::move(x), {channel}, {position}});
}

std::optional<Arrangement> transposed(Arrangement x, const Shape& shape, const Ints& order) {
  const Ints strides = row_major_strides(shape);
  if (!split(x, strides)) return {};
  const Ints new_strides = permuted(row_major_strides(permuted(shape, order)), inverse_permutation(order));
  for (Digits* digits : {&x.channels, &x.positions}) {
    for (Digit& digit : *digits) {
      const auto axis =
          std::ranges::find_if(strides, [&](std::int64_t stride) { return stride <= digit.weight; }) - strides.begin();
      digit.weight = digit.weight / strides[axis] * new_strides[axis];
    }
  }
  return merged(std::move(x));
}

Arrangement with_channels(SweepBuilder& builder, Arrangement x, Digit channel, bool sorts_positions) {
  const Ints borders = channel.size > 1 ? Ints{channel.weight, channel.size * channel.weight} : Ints{};
  if (Arrangement trial = x; !split(trial, borders)) {
    // With a common run in the lanes, the rest merges into one digit, which divides anywhere.
    const Digit run{common_run(x, borders), 1};
    x = with_channels(builder, std::move(x), run, true);
  }
  const std::int64_t lanes = builder.architecture.c_vec;
  const auto belongs = [&](Digit digit) { return is_part_of(digit, channel); };
  while (true) {
    split(x, borders);
    const auto fills_more_lanes = [&](Digit digit) {
      return belongs(digit) && std::min(digit.size, lanes) >= 2 * x.map.channels;
    };
    const bool swaps = !std::ranges::all_of(x.channels, belongs) ||
                       (builder.architecture.has_permute && std::ranges::any_of(x.positions, fills_more_lanes));
    if (!swaps && std::ranges::none_of(x.positions, belongs) &&
        (!sorts_positions || std::ranges::is_sorted(x.positions, std::greater(), &Digit::weight))) {
      return renumbered(std::move(x), channel);
    }
    const std::optional swapped = swaps ? std::optional(digit_to_swap(x.positions, channel)) : std::nullopt;
    x = merged(moved(builder, std::move(x), channel, swapped));
  }
}

FeatureMap gathered(SweepBuilder& builder, const std::vector<Arrangement>& pieces, const Extent& extent) {
  const std::int64_t positions = extent.height * extent.width;
  if (std::ranges::any_of(pieces, [&](const Arrangement& piece) { return piece.elements() % positions != 0; })) {
    return gathered(builder, {Arrangement::of(gathered(builder, pieces, {extent.images, extent.channels * positions}))},
                    extent);
  }
  std::vector<FeatureMap> parts;
  for (const Arrangement& piece : pieces) {
    FeatureMap& part =
        parts.emplace_back(with_channels(builder, piece, {piece.elements() / positions, positions}, true).map);
    part.view.height = extent.height;
    part.view.width = extent.width;
  }
  return parts.size() == 1 ? parts.front() : joined(builder, parts, extent);
}

}  // namespace tercet::fpga
