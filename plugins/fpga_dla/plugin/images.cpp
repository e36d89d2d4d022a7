#include "plugins/fpga_dla/plugin/images.hpp"

#include <dlfcn.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>

#include "tercet/plugin/fail.hpp"

namespace tercet::fpga {
namespace {

namespace fs = std::filesystem;

/// The plugin is in lib/tercet, and core loads it by its absolute path.
fs::path images_folder() {
  Dl_info plugin{};
  dladdr(reinterpret_cast<void*>(&images_folder), &plugin);
  std::error_code ignored;
  return fs::weakly_canonical(fs::path(plugin.dli_fname).parent_path() / "../../share/tercet/bitstreams", ignored);
}

bool same_but_for_case(std::string_view a, std::string_view b) {
  const auto lower = [](char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; };
  return std::ranges::equal(a, b, {}, lower, lower);
}

}  // namespace

std::vector<std::string> image_names() {
  std::vector<std::string> names;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(images_folder(), ignored)) {
    if (entry.is_directory(ignored)) names.push_back(entry.path().filename());
  }
  std::ranges::sort(names);
  return names;
}

Architecture find_image(const std::string& image) {
  const std::string_view wanted = image.empty() ? default_image : image;
  const std::vector<std::string> names = image_names();
  for (const std::string& name : names) {
    if (same_but_for_case(name, wanted)) return read_architecture(images_folder() / name);
  }
  std::error_code ignored;
  if (fs::is_directory(image, ignored)) return read_architecture(image);
  if (names.empty()) fail("there is no overlay image '{}', and {} holds none", wanted, images_folder().string());
  fail("there is no overlay image '{}'; give the folder of an architecture.json, or one of '{}'", wanted,
       fmt::join(names, "', '"));
}

}  // namespace tercet::fpga
