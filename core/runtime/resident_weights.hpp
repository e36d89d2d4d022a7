#pragma once

#include <span>
#include <vector>

namespace tercet {

/// Cuts a row of layers, each of which wants a share of one device's room for weights, into at most `devices` runs,
/// of which the largest is as small as can be. Gives each layer's device. Layers that fit one device stay on it.
std::vector<std::size_t> balance_shares(std::span<const double> shares, std::size_t devices);

}  // namespace tercet
