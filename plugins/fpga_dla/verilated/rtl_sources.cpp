#include "plugins/fpga_dla/verilated/rtl_sources.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cctype>
#include <ranges>
#include <string_view>

#include "plugins/fpga_dla/isa/instruction.hpp"
#include "tercet/files.hpp"

namespace tercet::fpga {
namespace {

struct Field {
  std::string_view type;
  std::string_view name;
  int bits;
};

std::string in_case(std::string_view text, int (*convert)(int)) {
  std::string result(text);
  std::ranges::transform(result, result.begin(), convert);
  return result;
}

std::string parameter(std::string_view type, std::string_view name, std::int64_t value) {
  return fmt::format("localparam {} {} = {};\n", type, in_case(name, ::toupper), value);
}

/// `values` is the description's list, with its commas.
std::string enumeration(std::string_view type, std::string_view values) {
  const std::string name = in_case(type, ::tolower) + "_t";
  const auto largest = static_cast<unsigned>(std::ranges::count(values, ','));
  std::string text = fmt::format("typedef logic [{}:0] {};\n", std::bit_width(largest) - 1, name);
  int number = 0;
  for (const auto value : std::views::split(values, std::string_view(", "))) {
    text += parameter(name, fmt::format("{}_{}", type, std::string_view(value.begin(), value.end())), number++);
  }
  return text;
}

/// `fields` runs from the lowest bit up. A name that SystemVerilog reserves gets an underscore.
std::string structure(std::string_view name, const std::vector<Field>& fields) {
  std::string text = "typedef struct packed {\n";
  for (const Field& field : std::views::reverse(fields)) {
    const bool reserved = field.name == "input" || field.name == "output" || field.name == "wait";
    text += fmt::format("  logic {}[{}:0] {}{};\n", field.type == "Signed" ? "signed " : "", field.bits - 1, field.name,
                        reserved ? "_" : "");
  }
  return text + fmt::format("}} {};\n", name);
}

/// Numbers the crossbar's stages, and gives a bit for each: whether it is built, and whether a compute wants it.
std::string stages() {
  std::string text;
  std::string built;
  std::string wanted;
  int count = 0;
#define TERCET_DLA_WRITE(name, block, field, cycles)                             \
  text += parameter("int", "stage_" #name, count);                               \
  built = in_case("has_" #block, ::toupper) + (count++ > 0 ? ", " : "") + built; \
  wanted += fmt::format("  wanted_stages[STAGE_{}] = op." #field " != 0;\n", in_case(#name, ::toupper));
  TERCET_DLA_STAGES(TERCET_DLA_WRITE)
#undef TERCET_DLA_WRITE
  return text + parameter("int", "stages", count) +
         fmt::format("localparam logic [STAGES-1:0] BUILT_STAGES = {{{}}};\n", built) +
         fmt::format("function automatic logic [STAGES-1:0] wanted_stages(compute_t op);\n{}endfunction\n", wanted);
}

std::string configuration(const Architecture& architecture) {
  std::string text = "// Generated from an architecture file and isa/description.hpp.\n";
  text += fmt::format("localparam logic [31:0] ARCHITECTURE_HASH = 32'h{:08X};\n", architecture.hash());
  text += parameter("int", "instruction_words", instruction_words(architecture));
#define TERCET_DLA_WRITE(name, ...) text += parameter("int", #name, architecture.name);
  TERCET_DLA_PARAMETERS(TERCET_DLA_WRITE)
#undef TERCET_DLA_WRITE
#define TERCET_DLA_WRITE(type, name) \
  text += parameter(std::is_same_v<type, bool> ? "logic" : "int", #name, architecture.name());
  TERCET_DLA_DERIVED(TERCET_DLA_WRITE)
#undef TERCET_DLA_WRITE
#define TERCET_DLA_WRITE(name) text += parameter("logic", "has_" #name, architecture.has_##name);
  TERCET_DLA_BLOCKS(TERCET_DLA_WRITE)
#undef TERCET_DLA_WRITE
#define TERCET_DLA_WRITE(name, value) text += parameter("int", #name, value);
  TERCET_DLA_CONSTANTS(TERCET_DLA_WRITE)
#undef TERCET_DLA_WRITE
#define TERCET_DLA_WRITE(type, ...) text += enumeration(#type, #__VA_ARGS__);
  TERCET_DLA_ENUMS(TERCET_DLA_WRITE)
#undef TERCET_DLA_WRITE
  int index = 0;
#define TERCET_DLA_WRITE(name) text += parameter("logic [5:0]", "register_" #name, index++);
  TERCET_DLA_REGISTERS(TERCET_DLA_WRITE)
#undef TERCET_DLA_WRITE
#define TERCET_DLA_BIT(name) {"Flag", #name, 1},
  text += structure("status_t", {TERCET_DLA_STATUS_BITS(TERCET_DLA_BIT)});
#undef TERCET_DLA_BIT
#define TERCET_DLA_FIELD(type, name, bits, initial) {#type, #name, bits},
  text += structure("header_t", {TERCET_DLA_HEADER_FIELDS(TERCET_DLA_FIELD)});
  text += structure("load_t", {TERCET_DLA_LOAD_FIELDS(TERCET_DLA_FIELD)});
  text += structure("compute_t", {TERCET_DLA_COMPUTE_FIELDS(TERCET_DLA_FIELD)});
#undef TERCET_DLA_FIELD
  return text + stages();
}

}  // namespace

std::vector<SourceFile> rtl_sources(const Architecture& architecture) {
  std::vector<SourceFile> sources = embedded_sources();
  sources.push_back({"dla_config.svh", configuration(architecture)});
  return sources;
}

void write_sources(const std::vector<SourceFile>& sources, const std::filesystem::path& folder) {
  for (const SourceFile& source : sources) {
    StagedFile file(folder / source.name);
    file.write(source.text);
    file.commit();
  }
}

}  // namespace tercet::fpga
