#pragma once

#include <optional>
#include <string>
#include <vector>

namespace tercet::fpga {

struct Process {
  /// A program, which is looked for on the PATH, and its arguments. No shell reads them.
  std::vector<std::string> command;
  /// In place of this process's.
  std::optional<std::vector<std::string>> environment{};
  /// Whether its output goes where this process's does.
  bool shows_output = false;
};

/// Waits for it to end. Gives none if it succeeds, and else the end of any output that was not shown, as indented
/// lines that each start with a line break. Throws if it cannot be started.
std::optional<std::string> failure_of(Process process);

}  // namespace tercet::fpga
