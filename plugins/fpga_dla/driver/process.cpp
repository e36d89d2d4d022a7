#include "plugins/fpga_dla/driver/process.hpp"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <ranges>
#include <system_error>

#include "tercet/plugin/fail.hpp"

namespace tercet::fpga {
namespace {

/// A file in memory.
class Log {
 public:
  Log() {
    if (descriptor < 0) fail("cannot make a file in memory: {}", std::generic_category().message(errno));
  }
  Log(const Log&) = delete;
  Log& operator=(const Log&) = delete;
  ~Log() { close(descriptor); }

  std::string last_lines() const {
    const off_t size = lseek(descriptor, 0, SEEK_END);
    std::string end(std::clamp<off_t>(size, 0, 2000), ' ');
    end.resize(std::max<ssize_t>(pread(descriptor, end.data(), end.size(), size - std::ssize(end)), 0));
    std::string text;
    for (const auto line : std::views::split(end, '\n')) {
      if (!line.empty()) text.append("\n  ").append(line.begin(), line.end());
    }
    return text;
  }

  const int descriptor = memfd_create("tercet-log", MFD_CLOEXEC);
};

std::vector<char*> c_strings(std::vector<std::string>& strings) {
  std::vector<char*> pointers(strings.size() + 1, nullptr);
  for (std::size_t i = 0; i < strings.size(); ++i) pointers[i] = strings[i].data();
  return pointers;
}

}  // namespace

std::optional<std::string> failure_of(Process process) {
  const Log log;
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  if (!process.shows_output) {
    for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) {
      posix_spawn_file_actions_adddup2(&actions, log.descriptor, stream);
    }
  }
  pid_t child = 0;
  const int error =
      posix_spawnp(&child, process.command[0].c_str(), &actions, nullptr, c_strings(process.command).data(),
                   process.environment ? c_strings(*process.environment).data() : environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) fail("cannot start {}: {}", process.command[0], std::generic_category().message(error));
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  return status == 0 ? std::nullopt : std::optional(log.last_lines());
}

}  // namespace tercet::fpga
