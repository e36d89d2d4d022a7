#pragma once

#include "model_optimizer/common/settings.hpp"

namespace tercet::caffe {

/// Reads protobuf's text form with no schema, since each fork of Caffe has its own. A message names the line.
Settings parse_prototxt(std::string_view text);

}  // namespace tercet::caffe
