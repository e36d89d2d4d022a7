#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "plugins/fpga_dla/isa/architecture.hpp"

namespace tercet::fpga {

struct SourceFile {
  std::string name;
  std::string text;
};

/// The files of rtl/ and the bridge to the Verilated model, as they were when the library was built.
std::vector<SourceFile> embedded_sources();

/// Those, and the image's `dla_config.svh`.
std::vector<SourceFile> rtl_sources(const Architecture& architecture);

void write_sources(const std::vector<SourceFile>& sources, const std::filesystem::path& folder);

}  // namespace tercet::fpga
