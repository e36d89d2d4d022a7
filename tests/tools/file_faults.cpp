// Preloaded into a process, counts the calls that change staged files. Call number FAULT_STEP is replaced by FAULT:
// "kill" ends the process, and "full" fails for lack of space. The file fault_came tells that it got that far.
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <string>

namespace {

bool is_staged(std::string_view path) { return path.find(".tercet-") != std::string_view::npos; }

bool is_staged(int descriptor) {
  std::array<char, 4096> path{};
  return readlink(("/proc/self/fd/" + std::to_string(descriptor)).c_str(), path.data(), path.size() - 1) > 0 &&
         is_staged(path.data());
}

bool fails(bool needs_space = true) {
  static std::atomic<int> steps = 0;
  const bool kills = std::string_view(std::getenv("FAULT")) == "kill";
  if ((!kills && !needs_space) || ++steps != std::stoi(std::getenv("FAULT_STEP"))) return false;
  syscall(SYS_close, creat("fault_came", 0666));
  if (kills) raise(SIGKILL);
  errno = ENOSPC;
  return true;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's names are reserved.
extern "C" {

ssize_t write(int descriptor, const void* bytes, std::size_t size) {
  return is_staged(descriptor) && fails() ? -1 : syscall(SYS_write, descriptor, bytes, size);
}

/// A network's file system may tell only now that it is full.
int close(int descriptor) {
  const bool was_staged = is_staged(descriptor) && lseek(descriptor, 0, SEEK_CUR) > 0;
  const long status = syscall(SYS_close, descriptor);
  return was_staged && fails() ? -1 : static_cast<int>(status);
}

int rename(const char* from, const char* to) noexcept {
  return (is_staged(from) || is_staged(to)) && fails() ? -1 : syscall(SYS_renameat2, AT_FDCWD, from, AT_FDCWD, to, 0);
}

int unlink(const char* path) noexcept {
  return is_staged(path) && fails(false) ? -1 : syscall(SYS_unlinkat, AT_FDCWD, path, 0);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
