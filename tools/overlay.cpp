#include "tools/overlay.hpp"

#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <memory>
#include <system_error>

#include "plugins/fpga_dla/images/images.hpp"
#include "plugins/fpga_dla/images/manifest.hpp"
#include "plugins/fpga_dla/verilated/rtl_sources.hpp"
#include "samples/common/terminal.hpp"
#include "tercet/plugin/fail.hpp"

namespace tercet::apps {
namespace {

namespace fs = std::filesystem;

struct OverlayOptions {
  /// A name or a folder.
  std::string image;
  /// Empty for a folder named after the image.
  std::filesystem::path output;
  /// openFPGALoader's name for the board; empty for the manifest's.
  std::string board;
  bool flash = false;
};

fs::path installation() { return fs::canonical("/proc/self/exe").parent_path().parent_path(); }

/// Its output goes to the terminal.
void run_loader(std::vector<const char*> arguments) {
  arguments.insert(arguments.begin(), "openFPGALoader");
  arguments.push_back(nullptr);
  pid_t child = 0;
  if (const int error =
          posix_spawnp(&child, arguments[0], nullptr, nullptr, const_cast<char* const*>(arguments.data()), environ)) {
    fail(
        "cannot start openFPGALoader: {}. Install it (on Debian, the package is openfpgaloader) and put it on the PATH",
        std::generic_category().message(error));
  }
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  if (status != 0)
    fail("openFPGALoader could not load the bitstream. Check the USB cable, your access to it, and --board");
}

void list_images() {
  Table table({"image", "architecture", "multipliers", "bitstream for"});
  for (const std::string& name : fpga::image_names(installation())) {
    const fs::path image = fpga::find_image(installation(), name);
    const fpga::Architecture architecture = fpga::read_architecture(image);
    const auto manifest = fpga::read_manifest(image);
    table.add({name, fmt::format("{:08x}", architecture.hash()), std::to_string(architecture.multipliers()),
               manifest ? fmt::format("{} at {}", manifest->board, manifest->ip_address) : "no board"});
  }
  print(table.text());
}

void program_board(const OverlayOptions& options) {
  const auto manifest = fpga::read_manifest(fpga::find_image(installation(), options.image));
  if (!manifest) fail("the image '{}' has no bitstream; 'tercet overlay list' shows which have", options.image);
  if (!fs::is_regular_file(manifest->bitstream)) fail("{}: the bitstream is missing", manifest->bitstream.string());
  const std::string& board = options.board.empty() ? manifest->board : options.board;
  run_loader({"--board", board.c_str(), options.flash ? "--write-flash" : "--write-sram", manifest->bitstream.c_str()});
  print(fmt::format("Loaded. To use the board, set TERCET_FPGA_BOARDS={}\n", printable(manifest->ip_address)));
}

void export_rtl(const OverlayOptions& options) {
  const fpga::Architecture architecture = fpga::read_architecture(fpga::find_image(installation(), options.image));
  std::vector<fpga::SourceFile> sources = fpga::rtl_sources(architecture);
  std::erase_if(sources, [](const fpga::SourceFile& source) { return !source.name.starts_with("dla_"); });
  std::string list = "dla_pkg.sv\n";
  for (const fpga::SourceFile& source : sources) {
    if (source.name.ends_with(".sv") && source.name != "dla_pkg.sv") list += source.name + '\n';
  }
  sources.push_back({"sources.f", list});

  const fs::path folder = options.output.empty() ? fs::path(architecture.name + "_rtl") : options.output;
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) fail("cannot make the folder {}: {}", folder.string(), error.message());
  fpga::write_sources(sources, folder);
  print(fmt::format("Wrote {}. Its sources.f lists the files in order, and the top module is dla_top.\n",
                    printable(folder.string())));
}

}  // namespace

Command overlay_command() {
  const auto options = std::make_shared<OverlayOptions>();
  const Option image{{"IMAGE"}, "", "An image's name or folder", into(options->image), Arity::required};
  const Command program{
      "program",
      "Loads an image's bitstream into the board on USB, with openFPGALoader",
      {image,
       {{"--flash"},
        "",
        "Writes it to the board's flash, so that it loads at power-up",
        into(options->flash),
        Arity::flag},
       {{"--board"}, "NAME", "openFPGALoader's name for the board, if not the manifest's", into(options->board)}},
      [options] { program_board(*options); }};
  const Command exporting{"export-rtl",
                          "Writes an image's configured SystemVerilog",
                          {image, {{"-o"}, "FOLDER", "IMAGE_rtl by default", into(options->output)}},
                          [options] { export_rtl(*options); }};
  return {.name = "overlay",
          .description = "Lists, loads and exports the FPGA overlay's images",
          .subcommands = {{"list", "Lists the images that come with Tercet", {}, list_images}, program, exporting}};
}

}  // namespace tercet::apps
