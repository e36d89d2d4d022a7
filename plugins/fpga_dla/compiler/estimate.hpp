#pragma once

#include "plugins/fpga_dla/isa/architecture.hpp"
#include "tercet/plugin/image_family.hpp"

namespace tercet::fpga {

/// What core asks of an image, answered by the compiler and the cycle model. No weights are packed.
std::shared_ptr<const OverlayImage> model_image(const Architecture& architecture);

/// For an architecture that need not be in any folder.
inline ImageRank rank_architecture(const Workload& workload, const Architecture& architecture) {
  return workload.rank(model_image(architecture));
}

}  // namespace tercet::fpga
