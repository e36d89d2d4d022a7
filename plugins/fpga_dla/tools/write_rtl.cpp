// Writes an image's configured RTL into a folder, for lint and synthesis.

#include <fmt/base.h>

#include <exception>

#include "plugins/fpga_dla/verilated/rtl_sources.hpp"

int main(int count, char** arguments) try {
  if (count != 3) {
    fmt::println(stderr, "usage: write_rtl IMAGE_FOLDER OUTPUT_FOLDER");
    return 2;
  }
  const auto sources = tercet::fpga::rtl_sources(tercet::fpga::read_architecture(arguments[1]));
  std::filesystem::create_directories(arguments[2]);
  tercet::fpga::write_sources(sources, arguments[2]);
  return 0;
} catch (const std::exception& error) {
  fmt::println(stderr, "write_rtl: {}", error.what());
  return 1;
}
