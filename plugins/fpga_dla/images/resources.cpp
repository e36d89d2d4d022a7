#include "plugins/fpga_dla/images/resources.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "plugins/fpga_dla/isa/architecture.hpp"
#include "tercet/files.hpp"
#include "tercet/plugin/fail.hpp"

namespace tercet::fpga {
namespace {

struct Record {
  std::string architecture_hash;
  Resources resources;
};

Record read_record(const std::filesystem::path& image) {
  const std::filesystem::path path = image / "resources.json";
  if (!std::filesystem::exists(path)) return {};
  const Tensor file = map_file(path);
  try {
    const auto json = nlohmann::json::parse(file.bytes());
    const auto family = json.at("family").get<std::string>();
    if (family != "ecp5" && family != "ultrascale_plus") fail("'family' must be 'ecp5' or 'ultrascale_plus'");
    return {json.at("architecture_hash"),
            {family == "ecp5" ? Family::ecp5 : Family::ultrascale_plus, json.at("luts"), json.at("dsp_blocks"),
             json.at("block_rams")}};
  } catch (...) {
    rethrow_with_context(path.string());
  }
}

}  // namespace

std::string_view name_of(Family family) { return family == Family::ecp5 ? "ECP5" : "UltraScale+"; }

std::optional<Resources> read_resources(const std::filesystem::path& image) {
  const Record record = read_record(image);
  if (record.architecture_hash != fmt::format("{:08x}", read_architecture(image).hash())) return std::nullopt;
  return record.resources;
}

Family read_family(const std::filesystem::path& image) { return read_record(image).resources.family; }

}  // namespace tercet::fpga
