#pragma once

namespace tercet {

/// Adding any finite score to a number up to this leaves it as it is. With the internal attribute `mask_hides`,
/// ScaledDotProductAttention takes such a mask in place of the score, as a Select does, so that it hides a NaN too.
inline constexpr float hiding_mask = -1e30F;

}  // namespace tercet
