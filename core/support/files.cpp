#include "tercet/files.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <random>
#include <system_error>
#include <utility>

#include "tercet/plugin/fail.hpp"

namespace tercet {
namespace {

[[noreturn]] void fail_with_errno(const std::filesystem::path& path, std::string_view action) {
  const std::string cause = std::generic_category().message(errno);
  fail("{}: cannot {} the file: {}", path.string(), action, cause);
}

struct OpenFile {
  int descriptor;
  ~OpenFile() {
    if (descriptor >= 0) close(descriptor);
  }
};

}  // namespace

Tensor map_file(const std::filesystem::path& path) {
  // Without O_NONBLOCK, opening a pipe that has no writer would hang.
  const OpenFile file{open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
  struct stat status{};
  if (file.descriptor < 0 || fstat(file.descriptor, &status) != 0) fail_with_errno(path, "read");
  if (!S_ISREG(status.st_mode)) {
    fail("{}: this is {}", path.string(), S_ISDIR(status.st_mode) ? "a folder, not a file" : "not a regular file");
  }
  const std::int64_t size = status.st_size;
  if (size == 0) return {u8, {0}};
  void* const mapping = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.descriptor, 0);
  if (mapping == MAP_FAILED) fail_with_errno(path, "map");
  return {u8, {size}, mapping, std::shared_ptr<void>(mapping, [size](void* start) { munmap(start, size); })};
}

StagedFile::StagedFile(std::filesystem::path path) : path_(std::move(path)) {
  // Renaming would replace a link, or a device such as /dev/null, where the user means what it stands for.
  std::error_code error;
  const auto status = std::filesystem::status(path_, error);
  if (exists(status) && !is_regular_file(status)) {
    fail("{}: cannot write the file: something other than a file has this name", path_.string());
  }
  if (exists(status) && std::filesystem::is_symlink(path_, error)) path_ = std::filesystem::canonical(path_);

  std::random_device random;
  staging_path_ = path_.parent_path() / fmt::format(".tercet-{:08x}{:08x}.part", random(), random());
  const auto mode = exists(status) ? static_cast<mode_t>(status.permissions()) : 0666;
  descriptor_ = open(staging_path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  if (descriptor_ < 0) fail_with_errno(path_, "write");
}

StagedFile::~StagedFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (!staging_path_.empty()) unlink(staging_path_.c_str());
}

void StagedFile::write(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) fail_with_errno(path_, "write");
    if (written > 0) bytes = bytes.subspan(written);
  }
}

void StagedFile::commit() {
  if (close(std::exchange(descriptor_, -1)) != 0 || rename(staging_path_.c_str(), path_.c_str()) != 0) {
    fail_with_errno(path_, "write");
  }
  staging_path_.clear();
}

}  // namespace tercet
