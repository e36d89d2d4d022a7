#include "plugins/fpga_dla/verilated/model_cache.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "plugins/fpga_dla/verilated/model_builder.hpp"
#include "tercet/files.hpp"
#include "tercet/plugin/fail.hpp"

namespace tercet::fpga {
namespace {

namespace fs = std::filesystem;

/// Keeps out other processes and threads. The system drops it if this process dies.
class FileLock {
 public:
  explicit FileLock(const fs::path& path) : descriptor_(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600)) {
    if (descriptor_ < 0) fail("cannot write {}: {}", path.string(), std::generic_category().message(errno));
    while (flock(descriptor_, LOCK_EX) != 0 && errno == EINTR) {
    }
  }
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;
  ~FileLock() { close(descriptor_); }

 private:
  int descriptor_;
};

fs::path cache_folder() {
  const char* chosen = std::getenv("XDG_CACHE_HOME");
  if (chosen != nullptr && *chosen != '\0') return fs::absolute(chosen) / "tercet/rtl";
  const char* home = std::getenv("HOME");
  if (home == nullptr) fail("FPGA.rtl needs a folder for its cache: set HOME or XDG_CACHE_HOME");
  return fs::path(home) / ".cache/tercet/rtl";
}

constexpr std::size_t digest_size = 16;

std::string digest(std::span<const std::byte> bytes) {
  return fmt::format("{:016x}", XXH3_64bits(bytes.data(), bytes.size()));
}

/// A cached library ends in the digest of the rest, since loading a damaged one could crash.
bool is_whole(const fs::path& library) {
  if (!fs::exists(library) || fs::file_size(library) <= digest_size) return false;
  const Tensor file = map_file(library);
  const std::string expected = digest(file.bytes().first(file.size() - digest_size));
  return std::ranges::equal(file.bytes().last(digest_size), std::as_bytes(std::span(expected)));
}

void build_once(const std::vector<SourceFile>& sources, const fs::path& library) {
  std::error_code error;
  fs::create_directories(library.parent_path(), error);
  if (error) fail("cannot make {}: {}", library.parent_path().string(), error.message());
  const FileLock lock(fs::path(library).replace_extension("lock"));
  if (is_whole(library)) return;
  const Tensor built = build_model(sources);
  StagedFile file(library);
  file.write(built.bytes());
  file.write(digest(built.bytes()));
  file.commit();
}

}  // namespace

const Bridge& verilated_model(const Architecture& architecture) {
  const std::vector<SourceFile> sources = rtl_sources(architecture);
  std::string digests;
  for (const SourceFile& source : sources) digests += digest(std::as_bytes(std::span(source.text)));
  const fs::path library = cache_folder() / (digest(std::as_bytes(std::span(digests))) + ".so");
  if (!is_whole(library)) build_once(sources, library);
  void* handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  const void* bridge = handle != nullptr ? dlsym(handle, "tercet_dla_bridge") : nullptr;
  if (bridge == nullptr) fail("FPGA.rtl cannot load its model: {}", dlerror());
  return *static_cast<const Bridge*>(bridge);
}

}  // namespace tercet::fpga
