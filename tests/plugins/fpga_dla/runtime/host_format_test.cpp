#include "plugins/fpga_dla/runtime/host_format.hpp"

#include <algorithm>
#include <limits>

#include "tests/support/tensors.hpp"

namespace tercet::fpga {
namespace {

TEST(HostFormat, PacksPatchesWithZerosOutsideThePicture) {
  // Each word holds three neighbours in a row, and words are two pixels apart.
  const Layout layout{.extent = {.height = 2, .width = 4},
                      .rows = 2,
                      .columns = 2,
                      .column_step = 2,
                      .lanes = {{0, 0, -1}, {0, 0, 0}, {0, 0, 1}, {}}};
  Transfer words{.lanes = std::vector<Half>(16, 0x5555)};
  pack(std::vector<float>{1, 2, 3, 4, 5, 6, 7, 8}, layout, {.c_vec = 4}, words);
  std::vector<double> got(words.lanes.size());
  std::ranges::transform(words.lanes, got.begin(), value_of);
  EXPECT_EQ(got, (std::vector<double>{0, 1, 2, 0, 2, 3, 4, 0, 0, 5, 6, 0, 6, 7, 8, 0}));
}

TEST(HostFormat, UnpacksBlocksOfImagesAndSkipsHoles) {
  const Layout layout{.extent = {.images = 2, .channels = 3}, .lanes = {{2}, {}, {0}, {1}}};
  Transfer words;
  for (const double value : {3, 99, 6, 99, 1, 2, 4, 5}) words.lanes.push_back(Rounder()(value));
  std::vector<float> got(6);
  unpack(words, layout, 2, got);
  EXPECT_EQ(got, (std::vector<float>{1, 2, 3, 4, 5, 6}));
}

TEST(HostFormat, RefusesWhatTheFormatCannotHold) {
  using Limits = std::numeric_limits<float>;
  Transfer words;
  int mantissa_bits = 10;
  const auto packing = [&](float value) {
    return [&, value] { pack({&value, 1}, {.lanes = {{0}}}, {.c_vec = 1, .mantissa_bits = mantissa_bits}, words); };
  };
  packing(-65519)();
  EXPECT_EQ(value_of(words.lanes[0]), -65504);
  EXPECT_TRUE(test::fails_with(packing(65520), {"65520 does not fit", "FP16"}));
  EXPECT_TRUE(test::fails_with(packing(-Limits::infinity()), {"-inf"}));
  EXPECT_TRUE(test::fails_with(packing(Limits::quiet_NaN()), {"nan"}));
  mantissa_bits = 2;
  packing(61000)();
  EXPECT_EQ(value_of(words.lanes[0]), 57344);
  EXPECT_TRUE(test::fails_with(packing(61440), {"FP8, which ends at 57,344"}));
}

}  // namespace
}  // namespace tercet::fpga
