#pragma once

#include "model_optimizer/common/settings.hpp"

namespace tercet::darknet {

struct Section {
  /// In lower case, without its brackets, and in its short spelling where there are two: "conv".
  std::string type;
  Settings settings{};
};

/// A message names the line.
std::vector<Section> parse_cfg(std::string_view text);

}  // namespace tercet::darknet
