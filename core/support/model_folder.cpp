#include "tercet/plugin/model_folder.hpp"

#include <algorithm>

#include "tercet/files.hpp"
#include "tercet/plugin/fail.hpp"

namespace tercet {

namespace fs = std::filesystem;

void check_in_folder(const fs::path& model, const fs::path& relative) {
  if (relative.is_absolute() || std::count(relative.begin(), relative.end(), "..") > 0) {
    fail("'{}' is outside the model's folder", relative.string());
  }
  const fs::path folder = fs::canonical(fs::absolute(model).parent_path());
  // What is not there cannot be read, and reading it says why.
  if (std::error_code missing; !fs::exists(folder / relative, missing)) return;
  const fs::path real = fs::canonical(folder / relative);
  if (std::mismatch(folder.begin(), folder.end(), real.begin(), real.end()).first == folder.end()) return;

  const fs::path real_folder = fs::canonical(model).parent_path();
  if (real == (real_folder / relative).lexically_normal()) return;
  if (real_folder.filename() == "blobs" && real.parent_path() == real_folder) return;
  fail("'{}' is a link that leads outside the model's folder", relative.string());
}

Tensor map_in_folder(const fs::path& model, const fs::path& relative) {
  check_in_folder(model, relative);
  // Links stay in the path, so that the cache sees it when one is pointed elsewhere.
  return map_file(model.parent_path() / relative);
}

}  // namespace tercet
