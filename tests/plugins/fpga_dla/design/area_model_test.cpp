#include "plugins/fpga_dla/design/area_model.hpp"

#include <gtest/gtest.h>

namespace tercet::fpga {
namespace {

namespace fs = std::filesystem;

/// Gives the number of images in the folder.
int expect_near_yosys(const fs::path& folder) {
  constexpr double tolerance = 0.15;
  int count = 0;
  for (const fs::path& image : fs::directory_iterator(folder)) {
    SCOPED_TRACE(image.string());
    const std::optional<Resources> counted = read_resources(image);
    EXPECT_TRUE(counted) << "run './run resources' on it";
    if (!counted) continue;
    const Resources modelled = modelled_resources(read_architecture(image), counted->family);
    EXPECT_NEAR(modelled.luts, counted->luts, tolerance * counted->luts);
    EXPECT_NEAR(modelled.dsp_blocks, counted->dsp_blocks, tolerance * counted->dsp_blocks);
    EXPECT_NEAR(modelled.block_rams, counted->block_rams, tolerance * counted->block_rams);
    ++count;
  }
  return count;
}

TEST(AreaModel, IsNearYosysOnEveryImage) {
  EXPECT_GE(expect_near_yosys(fs::path(TERCET_TEST_IMAGES) / "../../../../bitstreams"), 9);
}

TEST(AreaModel, IsNearYosysOnGeometriesThatItWasNotFittedTo) {
  EXPECT_GE(expect_near_yosys(fs::path(TERCET_TEST_IMAGES) / "../design/unfitted"), 3);
}

}  // namespace
}  // namespace tercet::fpga
