#include <fmt/format.h>
#include <unistd.h>

#include <fstream>
#include <sstream>

#include "plugins/fpga_dla/isa/instruction.hpp"
#include "plugins/fpga_dla/isa/registers.hpp"
#include "tests/support/tensors.hpp"

namespace tercet::fpga {
namespace {

using test::fails_with;

const std::filesystem::path root = TERCET_TEST_IMAGES "/../../../..";

std::string text_of(const std::filesystem::path& path) {
  return (std::ostringstream() << std::ifstream(path).rdbuf()).str();
}

/// The tiny image, with `from` replaced by `to` in its file.
Architecture edited(std::string_view from, std::string_view to) {
  std::string text = text_of(TERCET_TEST_IMAGES "/tiny/architecture.json");
  text.replace(text.find(from), from.size(), to);
  const std::filesystem::path folder = fmt::format("{}/tercet-image-{}", testing::TempDir(), getpid());
  std::filesystem::create_directories(folder);
  const std::shared_ptr<void> clean_up(nullptr, [&](void*) { std::filesystem::remove_all(folder); });
  std::ofstream(folder / "architecture.json") << text;
  return read_architecture(folder);
}

TEST(Architecture, ShippedImagesKeepToTheirBudgets) {
  const Architecture large = read_architecture(root / "bitstreams/large_fp16");
  EXPECT_GE(large.multipliers(), 2048);
  EXPECT_LE(large.multipliers(), 2304);
  EXPECT_LE(large.on_chip_bytes(), 6'000'000);
  EXPECT_EQ(large.bus_bytes, 64);
  EXPECT_EQ(large.memory_latency, 40);
  const Architecture small = read_architecture(root / "bitstreams/small_fp16");
  EXPECT_GE(small.multipliers(), 96);
  EXPECT_EQ(small.bus_bytes, 8);
  const Architecture recurrent = read_architecture(root / "bitstreams/recurrent_fp16");
  EXPECT_GE(recurrent.multipliers(), 2048);
  EXPECT_LE(recurrent.on_chip_bytes(), 9'000'000);
  const Architecture binary = read_architecture(root / "bitstreams/binary");
  EXPECT_EQ(binary.multipliers(), 9 * 32 * 32);
  EXPECT_LE(binary.bus_bytes, 320);
  EXPECT_EQ(read_architecture(root / "bitstreams/large_fp11").bus_bytes, large.bus_bytes);
}

TEST(Architecture, HashFollowsWhatProgramsDependOnAndNotTheFilesForm) {
  const std::uint32_t hash = edited("{", "{").hash();
  EXPECT_EQ(edited("{", "\xEF\xBB\xBF\r\n{\r\n").hash(), hash);
  EXPECT_EQ(edited("\"clock_mhz\": 50", "\"clock_mhz\": 75.5").hash(), hash);
  EXPECT_NE(edited("\"k_vec\": 3", "\"k_vec\": 2").hash(), hash);
  EXPECT_NE(edited("\"norm\", ", "").hash(), hash);
}

TEST(Architecture, AFaultNamesTheFileAndTheKey) {
  const auto refused = [](std::string_view from, std::string_view to, std::string_view cause) {
    return fails_with([&] { edited(from, to); }, {"architecture.json", cause});
  };
  EXPECT_TRUE(refused("\"k_vec\": 3,", "", "'k_vec' is missing"));
  EXPECT_TRUE(refused("\"k_vec\": 3", "\"k_vec\": 2.5", "'k_vec' is 2.5"));
  EXPECT_TRUE(refused("\"k_vec\": 3", "\"k_vec\": 9", "above 'c_vec'"));
  EXPECT_TRUE(refused("\"c_vec\": 8", "\"c_vec\": 12", "power of two"));
  EXPECT_TRUE(refused("\"norm\"", "\"fourier\"", "fourier"));
  EXPECT_TRUE(refused("\"weight_bits\": 16", "\"weight_bits\": 1", "'k_vec' and 'c_vec' must be equal"));
  EXPECT_TRUE(refused("{", "{\"products_per_multiplier\": 3,", "too many for 3 products"));
  EXPECT_TRUE(refused("{", "{\"colour\": 1,", "colour"));
}

TEST(Instruction, FieldsArePackedFromTheLowestBit) {
  std::array<std::byte, 128> bytes{};
  encode({.is_compute = true, .last = true, .layer = 0x123, .compute = {.mode = Mode::maximum, .blocks = 5}}, bytes);
  const std::uint32_t expected = 1 | 1 << 2 | 0x123 << 3 | 3 << 15 | 5 << 19;
  for (int i = 0; i < 4; ++i) EXPECT_EQ(std::to_integer<std::uint32_t>(bytes[i]), expected >> 8 * i & 0xFF);
}

TEST(Instruction, ModularFieldsWrapAndOthersAreChecked) {
  std::array<std::byte, 128> bytes{};
  encode({.is_compute = true, .compute = {.x_start = -3, .norm_exponent = -64}}, bytes);
  EXPECT_EQ(decode(bytes).compute.x_start, 65533);
  EXPECT_EQ(decode(bytes).compute.norm_exponent, -64);
  EXPECT_TRUE(fails_with([&] { encode({.load = {.rows = 0}}, bytes); }, {"'rows'"}));
  EXPECT_TRUE(fails_with([&] { encode({.load = {.rows = 65536}}, bytes); }, {"'rows'"}));
}

TEST(Manual, HasEveryRegisterAndField) {
  const std::string manual = text_of(root / "docs/overlay.md");
#define TERCET_FIND(name) \
  EXPECT_NE(manual.find(fmt::format("| 0x{:02X} | `" #name "`", byte_offset(Register::name))), manual.npos) << #name;
  TERCET_DLA_REGISTERS(TERCET_FIND)
#undef TERCET_FIND
#define TERCET_FIND(type, name, bits, initial) EXPECT_NE(manual.find("`" #name "` " #bits), manual.npos) << #name;
  TERCET_DLA_HEADER_FIELDS(TERCET_FIND)
  TERCET_DLA_LOAD_FIELDS(TERCET_FIND)
  TERCET_DLA_COMPUTE_FIELDS(TERCET_FIND)
#undef TERCET_FIND
}

}  // namespace
}  // namespace tercet::fpga
