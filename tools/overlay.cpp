#include "tools/overlay.hpp"

#include <fmt/format.h>

#include <memory>
#include <system_error>

#include "plugins/fpga_dla/images/images.hpp"
#include "plugins/fpga_dla/images/loader.hpp"
#include "plugins/fpga_dla/images/resources.hpp"
#include "plugins/fpga_dla/verilated/rtl_sources.hpp"
#include "tercet/plugin/fail.hpp"
#include "tools/common/terminal.hpp"
#include "tools/common/text.hpp"
#include "tools/overlay_explore.hpp"
#include "tools/overlay_rank.hpp"

namespace tercet::apps {
namespace {

namespace fs = std::filesystem;

struct OverlayOptions {
  /// A name or a folder.
  std::string image;
  /// Empty for a folder named after the image.
  std::filesystem::path output;
  fpga::Loading loading{.shows_output = true};
};

std::string blocks_of(const fpga::Architecture& architecture) {
  std::vector<std::string> blocks;
#define TERCET_DLA_LIST(name) \
  if (architecture.has_##name) blocks.emplace_back(#name);
  TERCET_DLA_BLOCKS(TERCET_DLA_LIST)
#undef TERCET_DLA_LIST
  return join(blocks, ",");
}

std::string bitstream_of(const fs::path& image, std::string& notes) {
  try {
    if (const auto manifest = fpga::read_manifest(image)) {
      return fmt::format("bitstream for {} at {}", manifest->board, manifest->ip_address);
    }
  } catch (const Error& error) {
    notes += printable(error.what()) + '\n';
  }
  return "simulation only";
}

void list_images() {
  Table table({"image", "format", "architecture", ">multipliers", ">LUTs", ">DSP blocks", ">block RAMs", "counted for",
               "runs as", "blocks"});
  std::string notes;
  for (const std::string& name : fpga::image_names(installation())) {
    const fs::path image = fpga::find_image(installation(), name);
    const fpga::Architecture architecture = fpga::read_architecture(image);
    const auto counts = fpga::read_resources(image);
    table.add({name, architecture.format(), fmt::format("{:08x}", architecture.hash()),
               format_count(architecture.multipliers()), counts ? format_count(counts->luts) : "-",
               counts ? format_count(counts->dsp_blocks) : "-", counts ? fmt::format("{:g}", counts->block_rams) : "-",
               std::string(counts ? name_of(counts->family) : "-"), bitstream_of(image, notes),
               blocks_of(architecture)});
  }
  print(table.text() + notes);
}

void program_board(const OverlayOptions& options) {
  const fpga::Manifest manifest = fpga::require_bitstream(fpga::find_image(installation(), options.image));
  fpga::load_bitstream(manifest, options.loading);
  print(fmt::format("Loaded. To use the board, set TERCET_FPGA_BOARDS={}\n", printable(manifest.ip_address)));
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

fs::path installation() { return fs::canonical("/proc/self/exe").parent_path().parent_path(); }

Command overlay_command() {
  const auto options = std::make_shared<OverlayOptions>();
  const Option image{{"IMAGE"}, "", "An image's name or folder", into(options->image), Arity::required};
  const Command program{"program",
                        "Loads an image's bitstream into the board on USB, with openFPGALoader",
                        {image,
                         {{"--flash"},
                          "",
                          "Writes it to the board's flash, so that it loads at power-up",
                          into(options->loading.flash),
                          Arity::flag},
                         {{"--board"},
                          "NAME",
                          "openFPGALoader's name for the board, if not the manifest's",
                          into(options->loading.cable.board)},
                         {{"--serial"},
                          "TEXT",
                          "The serial number of its USB chip, if there are several",
                          into(options->loading.cable.serial)}},
                        [options] { program_board(*options); }};
  const Command exporting{"export-rtl",
                          "Writes an image's configured SystemVerilog",
                          {image, {{"-o"}, "FOLDER", "IMAGE_rtl by default", into(options->output)}},
                          [options] { export_rtl(*options); }};
  return {.name = "overlay",
          .description = "Lists, ranks, designs, loads and exports the FPGA overlay's images",
          .subcommands = {{"list", "Lists the images that come with Tercet", {}, list_images},
                          rank_command(),
                          explore_command(),
                          program,
                          exporting}};
}

}  // namespace tercet::apps
