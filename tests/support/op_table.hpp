#pragma once

#include <initializer_list>
#include <string_view>

#include "tercet/plugin/ops.hpp"

namespace tercet::test {

/// Tensors are written as "i64[2,2] 1 2 3 4", and separated by semicolons. The type defaults to f32. A size or an
/// element may be "?", no elements means that none is known, and "iota" stands for 0, 1, 2 and so on. "(1,2)" is
/// short for a list of i64, and "#1" for a scalar i64.
struct OpRow {
  const Op& op;
  std::string_view inputs;
  /// The outputs, or "error: " and a part of the message.
  std::string_view expected;
  Attributes attributes{};
};

/// Checks each row. Floats must match element by element. Where all inputs are known, it also checks that the kernel
/// fills its outputs and nothing else, and that the rule stays right when it is told less.
void check_rows(std::initializer_list<OpRow> rows);

}  // namespace tercet::test
