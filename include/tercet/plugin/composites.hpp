#pragma once

#include "tercet/plugin/builder.hpp"

// Layers that several formats have and that are no op of ours, built from ops. All stay right if the model is reshaped.
namespace tercet {

/// Normalises along axis 1 with fixed statistics. The four lists have one element per channel, of any float type.
Value batch_norm(const Builder& build, Value x, Value scale, Value bias, Value mean, Value variance, double epsilon);

/// clamp(alpha * x + beta, 0, 1)
Value hard_sigmoid(const Builder& build, Value x, double alpha, double beta);
/// lambda * elu(x, alpha)
Value selu(const Builder& build, Value x, double alpha, double lambda);
Value is_finite(const Builder& build, Value x);

enum class EpsilonMode : std::uint8_t { add, max };
/// x / sqrt(sum of squares over `axes`), where the sum is first increased by `epsilon`, or raised to it.
Value normalize_l2(const Builder& build, Value x, Value axes, double epsilon, EpsilonMode mode);

inline constexpr std::int64_t max_split_parts = 65'536;
/// `count` parts of the axis's size divided by `count`, rounded up; the last takes what is left.
std::vector<Value> split_equally(const Builder& build, Value x, std::int64_t axis, std::int64_t count);
/// One part for each of `lengths`, a list of integers of known length. A length of -1 takes what is left.
std::vector<Value> split_by_lengths(const Builder& build, Value x, std::int64_t axis, Value lengths);

/// Inserts `axis` of size `depth`, with `on` at each index and `off` elsewhere. An index outside [0, depth) gives
/// only `off`. `depth`, `on` and `off` have one element each.
Value one_hot(const Builder& build, Value indices, Value depth, Value on, Value off, std::int64_t axis);

}  // namespace tercet
