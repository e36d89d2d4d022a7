#include "plugins/fpga_dla/isa/architecture.hpp"

#include <fmt/ranges.h>
#include <xxhash.h>

#include <bit>
#include <nlohmann/json.hpp>
#include <set>

#include "plugins/fpga_dla/isa/instruction.hpp"
#include "tercet/files.hpp"
#include "tercet/plugin/fail.hpp"

namespace tercet::fpga {
namespace {

using Json = nlohmann::json;

/// Removes `key` from `file`, so that what is left in the end is unknown.
Json take(Json& file, const char* key) {
  if (!file.contains(key)) fail("'{}' is missing", key);
  Json value = file[key];
  file.erase(key);
  return value;
}

[[noreturn]] void refuse_number(const char* key, std::string_view value, int least, int most) {
  fail("'{}' is {}, but must be a whole number from {} to {}", key, value, least, most);
}

int take_integer(Json& file, const char* key, int least, int most, int initial) {
  if (initial != 0 && !file.contains(key)) return initial;
  const Json value = take(file, key);
  if (!value.is_number_integer() || value < least || value > most) refuse_number(key, value.dump(), least, most);
  return value;
}

void add_block(Architecture& architecture, const Json& block) {
#define TERCET_DLA_MATCH(name)      \
  if (block == #name) {             \
    architecture.has_##name = true; \
    return;                         \
  }
  TERCET_DLA_BLOCKS(TERCET_DLA_MATCH)
#undef TERCET_DLA_MATCH
#define TERCET_DLA_NAME(name) " " #name
  fail("'blocks' holds {}, which is none of:" TERCET_DLA_BLOCKS(TERCET_DLA_NAME), block.dump());
#undef TERCET_DLA_NAME
}

void require_power_of_two(const char* key, int value) {
  if (!std::has_single_bit(static_cast<unsigned>(value))) fail("'{}' is {}, but must be a power of two", key, value);
}

void check_geometry(const Architecture& architecture) {
  require_power_of_two("c_vec", architecture.c_vec);
  require_power_of_two("buffer_banks", architecture.buffer_banks);
  require_power_of_two("filter_lines", architecture.filter_lines);
  require_power_of_two("bias_entries", architecture.bias_entries);
  require_power_of_two("bus_bytes", architecture.bus_bytes);
  require_power_of_two("counted_layers", architecture.counted_layers);
  if (architecture.k_vec > architecture.c_vec) fail("'k_vec' must not be above 'c_vec'");
  if (architecture.bus_bytes > architecture.word_bytes()) fail("'bus_bytes' must not be above twice 'c_vec'");
  if (architecture.buffer_words % architecture.buffer_banks != 0) {
    fail("'buffer_words' must be a multiple of 'buffer_banks'");
  }
}

void check_arithmetic(const Architecture& a) {
  if (a.feature_bits < a.mantissa_bits + 2) fail("'feature_bits' must be at least 2 more than 'mantissa_bits'");
  if (a.is_binary() && (a.k_vec != a.c_vec || a.c_vec < 8 || a.products_per_multiplier > 1)) {
    fail("with 'weight_bits' 1, 'k_vec' and 'c_vec' must be equal and at least 8, and 'products_per_multiplier' 1");
  }
  if (a.k_vec % a.products_per_multiplier != 0) fail("'k_vec' must be a multiple of 'products_per_multiplier'");
  // Logic multiplies the bits in which neighbouring products overlap.
  constexpr int widest_overlap = 8;
  const int overlap = a.feature_bits + a.weight_bits - a.weight_spacing();
  if (a.products_per_multiplier > 1 && overlap > std::min(a.weight_spacing(), widest_overlap)) {
    fail("'feature_bits' and 'weight_bits' are too many for {} products in a multiplier", a.products_per_multiplier);
  }
}

/// The library would take any size and depth, and keep the last of two equal keys.
Json read_json(std::span<const std::uint8_t> text) {
  constexpr std::size_t max_bytes = 1 << 20;
  if (text.size() > max_bytes) fail("an architecture file has at most {} bytes", max_bytes);
  std::set<std::string> keys;
  return Json::parse(text.begin(), text.end(), [&](int depth, Json::parse_event_t event, const Json& parsed) {
    if (depth > 2) fail("an architecture file holds only numbers and one list of names");
    if (event == Json::parse_event_t::key && !keys.insert(parsed).second) fail("{} is there twice", parsed.dump());
    return true;
  });
}

Architecture parse(Json file) {
  Architecture architecture;
#define TERCET_DLA_TAKE(name, ...) architecture.name = take_integer(file, #name, __VA_ARGS__);
  TERCET_DLA_PARAMETERS(TERCET_DLA_TAKE)
#undef TERCET_DLA_TAKE
  const Json clock = take(file, "clock_mhz");
  if (!clock.is_number() || clock <= 0) fail("'clock_mhz' must be a number above 0");
  architecture.clock_mhz = clock;
  const Json blocks = take(file, "blocks");
  if (!blocks.is_array()) fail("'blocks' must be a list of names");
  for (const Json& block : blocks) add_block(architecture, block);
  if (!file.empty()) fail("{} is not a key of an architecture file", Json(file.begin().key()).dump());
  check(architecture);
  return architecture;
}

}  // namespace

std::uint64_t Architecture::memory_bytes() const {
  return std::min(static_cast<std::uint64_t>(memory_megabytes) << 20, static_cast<std::uint64_t>(unit_bytes())
                                                                          << Load::source_bits);
}

std::int64_t Architecture::on_chip_bytes() const {
  const std::int64_t filters = std::int64_t{filter_slots()} * passes() * k_vec * c_vec * weight_bits / 8;
  const std::int64_t features = std::int64_t{buffer_words + write_queue_words} * feature_bytes();
  const std::int64_t words = bias_entries * bias_words() + (has_activation ? 2 * table_entries : 0);
  return filters + features + words * word_bytes() + 4 * (3 * counted_layers + write_queue_words);
}

std::uint32_t Architecture::hash() const {
#define TERCET_DLA_SPELL(...) #__VA_ARGS__ ";"
  std::string text = TERCET_DLA_CONSTANTS(TERCET_DLA_SPELL) TERCET_DLA_ENUMS(TERCET_DLA_SPELL)
      TERCET_DLA_HEADER_FIELDS(TERCET_DLA_SPELL) TERCET_DLA_LOAD_FIELDS(TERCET_DLA_SPELL)
          TERCET_DLA_COMPUTE_FIELDS(TERCET_DLA_SPELL) TERCET_DLA_REGISTERS(TERCET_DLA_SPELL)
              TERCET_DLA_STATUS_BITS(TERCET_DLA_SPELL);
#undef TERCET_DLA_SPELL
#define TERCET_DLA_APPEND(name, ...) text += fmt::format("{};", name);
  TERCET_DLA_PARAMETERS(TERCET_DLA_APPEND)
#undef TERCET_DLA_APPEND
#define TERCET_DLA_APPEND(name) text += fmt::format("{};", has_##name);
  TERCET_DLA_BLOCKS(TERCET_DLA_APPEND)
#undef TERCET_DLA_APPEND
  return XXH32(text.data(), text.size(), 0);
}

void check(const Architecture& architecture) {
#define TERCET_DLA_CHECK(name, least, most, initial)                      \
  if (architecture.name < (least) || architecture.name > (most)) {        \
    refuse_number(#name, std::to_string(architecture.name), least, most); \
  }
  TERCET_DLA_PARAMETERS(TERCET_DLA_CHECK)
#undef TERCET_DLA_CHECK
  check_geometry(architecture);
  check_arithmetic(architecture);
}

std::string to_json(const Architecture& architecture) {
  std::string text = "{\n";
#define TERCET_DLA_WRITE(name, ...) text += fmt::format("  \"" #name "\": {},\n", architecture.name);
  TERCET_DLA_PARAMETERS(TERCET_DLA_WRITE)
#undef TERCET_DLA_WRITE
  std::vector<std::string_view> blocks;
#define TERCET_DLA_WRITE(name) \
  if (architecture.has_##name) blocks.emplace_back(#name);
  TERCET_DLA_BLOCKS(TERCET_DLA_WRITE)
#undef TERCET_DLA_WRITE
  return text + fmt::format("  \"blocks\": {},\n  \"clock_mhz\": {}\n}}\n", blocks, architecture.clock_mhz);
}

Architecture read_architecture(const std::filesystem::path& folder) {
  const std::filesystem::path path = folder / "architecture.json";
  const Tensor file = map_file(path);
  try {
    Architecture architecture = parse(read_json(file.data<std::uint8_t>()));
    architecture.name = std::filesystem::absolute(path).lexically_normal().parent_path().filename();
    return architecture;
  } catch (...) {
    rethrow_with_context(path.string());
  }
}

}  // namespace tercet::fpga
