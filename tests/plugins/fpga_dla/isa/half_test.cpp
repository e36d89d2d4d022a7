#include "plugins/fpga_dla/isa/half.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "tercet/element_type.hpp"

namespace tercet::fpga {
namespace {

TEST(Half, ReadsAndRoundsAsIeeeDoes) {
  Rounder round;
  for (Half bits = 0; bits < largest_half; ++bits) {
    const auto ieee = [](Half any) { return static_cast<double>(static_cast<float>(std::bit_cast<Float16>(any))); };
    const double middle = (ieee(bits) + ieee(bits + 1)) / 2;
    ASSERT_EQ(value_of(bits), ieee(bits));
    ASSERT_EQ(value_of(bits | half_sign), -ieee(bits));
    ASSERT_EQ(round(ieee(bits)), bits);
    ASSERT_EQ(round(middle), bits + bits % 2);
    ASSERT_EQ(round(std::nextafter(middle, 0)), bits);
    ASSERT_EQ(round(-std::nextafter(middle, 1e9)), (bits + 1) | half_sign);
  }
  EXPECT_FALSE(round.overflowed());
}

TEST(Half, SaturatesFrom65520AndSaysSo) {
  Rounder round;
  EXPECT_EQ(round(-0.0), 0);
  EXPECT_EQ(round(65519.99), largest_half);
  EXPECT_FALSE(round.overflowed());
  EXPECT_EQ(round(-65520.0), half_sign | largest_half);
  EXPECT_TRUE(round.overflowed());
  EXPECT_EQ(round(1e30), largest_half);
}

TEST(Half, RoundsAWideSumOnlyOnce) {
  // 1 + 2^-11 is a tie, which the lowest of 55 bits breaks.
  constexpr std::uint64_t tie = (std::uint64_t{1} << 54) + (std::uint64_t{1} << 43);
  Rounder round;
  EXPECT_EQ(round(tie, -54), 0x3C00);
  EXPECT_EQ(round(tie + 1, -54), 0x3C01);
  EXPECT_EQ(round(-(tie + 1), -54), 0xBC01);
  EXPECT_EQ(round(-(tie - 1), -54), 0xBC00);
}

}  // namespace
}  // namespace tercet::fpga
