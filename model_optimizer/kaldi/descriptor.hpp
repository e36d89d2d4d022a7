#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tercet::kaldi {

/// One node's values, some frames away.
struct Summand {
  std::string name;
  std::int64_t offset = 0;
  double scale = 1;
  /// IfDefined: zero where the frame cannot be computed.
  bool is_optional = false;
  /// ReplaceIndex or Round, which make no difference to what is the same at all frames.
  bool fixes_time = false;
  /// The place of `name` among the nodes.
  std::size_t node = 0;
};

/// A sum of terms and a constant.
struct Part {
  std::vector<Summand> terms{};
  double constant = 0;
  /// From the descriptor only if it has a constant.
  std::int64_t dim = 0;
};

/// Reads "Append(Offset(a, -1), Sum(Scale(0.5, b), c))" as parts that stand side by side.
std::vector<Part> parse_descriptor(std::string_view text);

}  // namespace tercet::kaldi
