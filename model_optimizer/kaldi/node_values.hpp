#pragma once

#include "model_optimizer/kaldi/nnet.hpp"

// The arithmetic of one node, on matrices whose rows are the same frames. What is the same at all frames has one row.
namespace tercet::kaldi {

struct Rows {
  Value value{};
  bool is_timed = false;
};

/// `read` gives a term's rows, before its scale.
Rows sum_terms(const LayerBuilder& build, const Part& part, const std::function<Rows(const Summand&)>& read);

/// An affine node's products of those of its parts that are not null, added to `sum` if there is one.
Value add_products(const LayerBuilder& build, const NnetNode& node, const std::vector<Rows>& parts, Value sum);

Value apply_component(const LayerBuilder& build, const NnetNode& node, const std::vector<Rows>& parts);

}  // namespace tercet::kaldi
