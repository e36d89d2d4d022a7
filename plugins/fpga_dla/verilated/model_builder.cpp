#include "plugins/fpga_dla/verilated/model_builder.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <ranges>
#include <system_error>

#include "plugins/fpga_dla/driver/process.hpp"
#include "tercet/files.hpp"
#include "tercet/plugin/fail.hpp"

namespace tercet::fpga {
namespace {

namespace fs = std::filesystem;

/// The build happens here, not in the cache: make cannot work in a folder whose path has a space.
class ScratchFolder {
 public:
  ScratchFolder() {
    std::string name = fs::temp_directory_path() / "tercet-rtl-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) fail("cannot make {}: {}", name, std::generic_category().message(errno));
    path = name;
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }

  fs::path path;
};

std::string search_path() {
  if (const char* chosen = std::getenv("TERCET_RTL_PATH")) return chosen;
  const char* inherited = std::getenv("PATH");
  return fmt::format("{}:{}", TERCET_RTL_ENVIRONMENT "/bin", inherited != nullptr ? inherited : "/usr/bin:/bin");
}

/// The first of `names` that is there.
fs::path find_tool(std::string_view description, std::initializer_list<std::string_view> names) {
  const std::string folders = search_path();
  for (const std::string_view name : names) {
    for (const auto folder : std::views::split(folders, ':')) {
      const fs::path tool = fs::path(folder.begin(), folder.end()) / name;
      if (tool.is_absolute() && access(tool.c_str(), X_OK) == 0) return tool;
    }
  }
  fail(
      "FPGA.rtl needs {}, and found none in {}. Install it, run './run rtl-tools' in Tercet's source folder, or use "
      "FPGA.emulator",
      description, folders);
}

/// Runs `command` in `folder`, with none of the application's compiler flags or make settings.
void run(std::vector<std::string> command, const fs::path& folder) {
  std::vector<std::string> environment{"PATH=" + search_path() + ":/usr/bin:/bin", "TMPDIR=" + folder.string()};
  command.insert(command.begin(), {"/usr/bin/env", "-C", folder});
  if (const auto output = failure_of({std::move(command), std::move(environment)})) {
    fail("FPGA.rtl: Verilator could not build the overlay. Its output ends:{}", *output);
  }
}

}  // namespace

Tensor build_model(const std::vector<SourceFile>& sources) {
  const fs::path verilator = find_tool("Verilator", {"verilator"});
  const fs::path compiler = find_tool("a C++ compiler", {"x86_64-conda-linux-gnu-c++", "c++", "g++", "clang++"});
  find_tool("make", {"make"});
  const ScratchFolder folder;
  write_sources(sources, folder.path);
  run({verilator, "-f", "verilator.f", "-MAKEFLAGS", fmt::format("CXX={0} LINK={0}", compiler.filename().string())},
      folder.path);
  return map_file(folder.path / "obj_dir" / "model.so");
}

}  // namespace tercet::fpga
