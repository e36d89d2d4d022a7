#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tercet::gpu {

struct KernelFile {
  std::string_view name;
  std::string_view text;
};
/// All of `kernels/`.
std::vector<KernelFile> kernel_files();

/// A kernel template with what specialises it. Sizes are no part of it: they are arguments.
struct Source {
  /// From `kernels/`, after those that every program has. The last holds the kernel.
  std::vector<std::string_view> files;
  /// The size of the record that is the kernel's first argument.
  std::size_t sizes_bytes = 0;
  std::int64_t threads = 128;
  /// How many quads `finish` takes at once.
  std::int64_t quads = 1;
  std::string definitions{};
  /// The function `finish`, and how many tensors its links add to the kernel's arguments.
  std::string finish = "#define LINK_OPERANDS(as)\n";
  std::size_t link_operands = 0;

  Source& define(std::string_view name, std::string_view value = "");
  Source& define(std::string_view name, std::int64_t value) { return define(name, std::to_string(value)); }

  /// Short, and different for each text.
  std::string key() const;
  std::string text() const;
};

}  // namespace tercet::gpu
