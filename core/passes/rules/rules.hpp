#pragma once

#include "core/passes/patch.hpp"

namespace tercet::passes {

/// Removes what changes nothing.
Rules no_op_rules();
/// Gives arithmetic the one form that the other rules expect: constants second, and no Subtract or Divide by one.
Rules arithmetic_rules();
/// Shortens shape arithmetic and chains of reshapes.
Rules reshape_rules();
/// Merges a Transpose into the next one, or into a MatMul's flag.
Rules transpose_merging_rules();

Rules activation_rules();
Rules leaky_rules();
Rules enlargement_rules();
Rules layer_norm_rules();
Rules attention_rules();

/// Moves a Transpose behind its reader, where that adds none.
Rules transpose_sinking_rules();
/// Moves it even if it has other readers. That adds one, which may or may not cancel further on.
Rules shared_transpose_sinking_rules();
/// Moves it even if its reader's other operands then need one each.
Rules eager_transpose_sinking_rules();
/// Takes dense layers on pictures out from between the reshapes that would hide them from the next rules.
Rules channels_last_opening_rules();
/// Moves a Transpose that puts the channels last past reshapes, dense layers and norms. That too may not pay.
Rules channels_last_sinking_rules();
/// Folds such a Transpose into the weights of the dense layer at either end of the convolutions.
Rules channels_last_closing_rules();

/// Shortens chains of Multiply and Add by constants.
Rules scale_chain_rules();
/// Folds scales into the weights of convolutions and matrix products.
Rules weight_rules();
/// Folds a picture's order of channels, and its mean, into the first convolution.
Rules picture_rules();
/// Merges a Pad into the window that reads it.
Rules pad_rules();

}  // namespace tercet::passes
