#include "plugins/fpga_dla/images/manifest.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "plugins/fpga_dla/isa/architecture.hpp"
#include "tercet/files.hpp"
#include "tercet/plugin/fail.hpp"
#include "tercet/plugin/model_folder.hpp"

namespace tercet::fpga {

std::optional<Manifest> read_manifest(const std::filesystem::path& image) {
  const std::string hash = fmt::format("{:08x}", read_architecture(image).hash());
  const std::filesystem::path path = image / "manifest.json";
  if (!std::filesystem::exists(path)) return std::nullopt;
  const Tensor file = map_file(path);
  const auto json = nlohmann::json::parse(file.bytes(), nullptr, false);
  const auto text = [&](const char* key) {
    if (!json.contains(key) || !json[key].is_string())
      fail("{}: it must be JSON with a string '{}'", path.string(), key);
    return json[key].get<std::string>();
  };
  if (text("architecture_hash") != hash) {
    fail("{}: the bitstream was built for the architecture {}, but the image's is {}", path.string(),
         text("architecture_hash"), hash);
  }
  check_in_folder(path, text("bitstream"));
  return Manifest{text("board"), std::filesystem::absolute(image / text("bitstream")), text("ip_address")};
}

}  // namespace tercet::fpga
