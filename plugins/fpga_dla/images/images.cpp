#include "plugins/fpga_dla/images/images.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "tercet/plugin/fail.hpp"
#include "tercet/plugin/text.hpp"

namespace tercet::fpga {
namespace {

namespace fs = std::filesystem;

fs::path images_folder(const fs::path& root) { return root / "share/tercet/bitstreams"; }

}  // namespace

std::vector<std::string> image_names(const fs::path& root) {
  std::vector<std::string> names;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(images_folder(root), ignored)) {
    if (entry.is_directory(ignored)) names.push_back(entry.path().filename());
  }
  std::ranges::sort(names);
  return names;
}

fs::path find_image(const fs::path& root, const std::string& image) {
  const std::vector<std::string> names = image_names(root);
  for (const std::string& name : names) {
    if (lower_case(name) == lower_case(image)) return images_folder(root) / name;
  }
  std::error_code ignored;
  if (fs::is_directory(image, ignored)) return image;
  if (names.empty()) fail("there is no overlay image '{}', and {} holds none", image, images_folder(root).string());
  fail("there is no overlay image '{}'; give the folder of an architecture.json, or one of '{}'", image,
       fmt::join(names, "', '"));
}

}  // namespace tercet::fpga
