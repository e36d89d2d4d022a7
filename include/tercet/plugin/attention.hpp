#pragma once

#include <cstddef>

namespace tercet {

/// The place of ScaledDotProductAttention's optional last input, which tells the scores to zero.
inline constexpr std::size_t hidden_scores_input = 5;

bool hides_scores(const auto& inputs) { return inputs.size() > hidden_scores_input; }

}  // namespace tercet
