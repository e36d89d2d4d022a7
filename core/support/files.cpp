#include "tercet/files.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <map>
#include <mutex>
#include <random>
#include <system_error>
#include <utility>

#include "core/support/budget.hpp"
#include "core/support/mapped_files.hpp"
#include "tercet/plugin/fail.hpp"
#include "tercet/plugin/memory.hpp"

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

constexpr std::string_view staging_start = ".tercet-";
constexpr std::string_view staging_end = ".part";

/// The sizes of the files that are mapped, by where they start.
struct Mappings {
  std::mutex mutex;
  std::map<std::byte*, std::size_t, std::less<>> sizes;

  /// Never destroyed, since a static object of the application's may hold a mapping to the very end.
  static Mappings& all() {
    static auto* const mappings = new Mappings;
    return *mappings;
  }
};

std::shared_ptr<void> own_mapping(std::byte* mapping, std::size_t size) {
  const std::scoped_lock lock(Mappings::all().mutex);
  Mappings::all().sizes[mapping] = size;
  return {mapping, [size](std::byte* start) {
            const std::scoped_lock unmapping(Mappings::all().mutex);
            Mappings::all().sizes.erase(start);
            munmap(start, size);
          }};
}

thread_local FileWatch* watch = nullptr;

Tensor map_whole(const std::filesystem::path& path) {
  // Without O_NONBLOCK, opening a pipe that has no writer would hang.
  const OpenFile file{open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
  struct stat status{};
  if (file.descriptor < 0 || fstat(file.descriptor, &status) != 0) fail_with_errno(path, "read");
  if (!S_ISREG(status.st_mode)) {
    fail("{}: this is {}", path.string(), S_ISDIR(status.st_mode) ? "a folder, not a file" : "not a regular file");
  }
  const std::int64_t size = status.st_size;
  grant_for_file(size, fmt::format("{} {}", status.st_dev, status.st_ino));
  if (size == 0) return {u8, {0}};
  void* const mapping = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.descriptor, 0);
  if (mapping == MAP_FAILED) fail_with_errno(path, "map");
  return {u8, {size}, mapping, own_mapping(static_cast<std::byte*>(mapping), size)};
}

}  // namespace

Tensor map_file(const std::filesystem::path& path) {
  Tensor bytes = map_whole(path);
  if (watch != nullptr) watch->files.push_back({std::filesystem::absolute(path), bytes});
  return bytes;
}

FileWatch::FileWatch() { watch = this; }
FileWatch::~FileWatch() { watch = nullptr; }

void release_mapped_pages(std::span<const std::byte> bytes) {
  // Reading one byte may map a whole huge page, so it is these that go. Less than this is not worth a system call.
  constexpr std::size_t least = std::size_t{64} << 10U;
  if (bytes.size() < least) return;
  std::unique_lock lock(Mappings::all().mutex);
  const auto after = Mappings::all().sizes.upper_bound(bytes.data());
  if (after == Mappings::all().sizes.begin()) return;
  const auto [start, size] = *std::prev(after);
  if (!std::less<>()(bytes.data(), start + size)) return;
  lock.unlock();
  const std::size_t offset = bytes.data() - start;
  const std::size_t first = offset / huge_page * huge_page;
  madvise(start + first, std::min(offset + bytes.size(), size) - first, MADV_DONTNEED);
}

bool is_staging_name(const std::filesystem::path& path) {
  return path.filename().native().starts_with(staging_start) && path.native().ends_with(staging_end);
}

namespace {

std::filesystem::path staging_path_beside(const std::filesystem::path& path) {
  std::random_device random;
  return path.parent_path() / fmt::format("{}{:08x}{:08x}{}", staging_start, random(), random(), staging_end);
}

}  // namespace

SetAside::SetAside(const std::filesystem::path& path) {
  std::error_code absent;
  path_ = std::filesystem::canonical(path, absent);
  if (absent) path_ = path;
  aside_ = staging_path_beside(path_);
  if (rename(path_.c_str(), aside_.c_str()) == 0) return;
  if (errno != ENOENT) fail_with_errno(path, "write");
  aside_.clear();
}

SetAside::~SetAside() {
  if (is_replaced_) {
    if (!aside_.empty()) unlink(aside_.c_str());
  } else if (aside_.empty()) {
    unlink(path_.c_str());
  } else {
    rename(aside_.c_str(), path_.c_str());
  }
}

StagedFile::StagedFile(std::filesystem::path path) : path_(std::move(path)) {
  // Renaming would replace a link, or a device such as /dev/null, where the user means what it stands for.
  std::error_code error;
  const auto status = std::filesystem::status(path_, error);
  if (exists(status) && !is_regular_file(status)) {
    fail("{}: cannot write the file: something other than a file has this name", path_.string());
  }
  if (exists(status) && std::filesystem::is_symlink(path_, error)) path_ = std::filesystem::canonical(path_);

  staging_path_ = staging_path_beside(path_);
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
