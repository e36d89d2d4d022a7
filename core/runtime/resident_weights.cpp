#include "core/runtime/resident_weights.hpp"

#include <algorithm>
#include <numeric>

namespace tercet {
namespace {

/// Shares are quotients, so equal sums may differ by their rounding.
constexpr double slack = 1e-9;

/// Each device takes layers until the next would bring it past `most`.
std::vector<std::size_t> fill_in_turn(std::span<const double> shares, double most) {
  std::vector<std::size_t> devices;
  std::size_t device = 0;
  double held = 0;
  for (const double share : shares) {
    if (held + share > most + slack) {
      ++device;
      held = 0;
    }
    held += share;
    devices.push_back(device);
  }
  return devices;
}

}  // namespace

std::vector<std::size_t> balance_shares(std::span<const double> shares, std::size_t devices) {
  double enough = std::accumulate(shares.begin(), shares.end(), 0.0);
  if (enough <= 1 + slack) return std::vector<std::size_t>(shares.size());
  for (double least = std::ranges::max(shares); enough - least > slack;) {
    const double middle = (least + enough) / 2;
    (fill_in_turn(shares, middle).back() < devices ? enough : least) = middle;
  }
  return fill_in_turn(shares, enough);
}

}  // namespace tercet
