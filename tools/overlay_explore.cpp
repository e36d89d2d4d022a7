#include "tools/overlay_explore.hpp"

#include <fmt/format.h>

#include <limits>
#include <map>
#include <memory>
#include <system_error>

#include "plugins/fpga_dla/design/area_model.hpp"
#include "plugins/fpga_dla/design/search.hpp"
#include "plugins/fpga_dla/images/images.hpp"
#include "tercet/plugin/fail.hpp"
#include "tercet/plugin/text.hpp"
#include "tools/common/output_files.hpp"
#include "tools/common/progress.hpp"
#include "tools/common/terminal.hpp"
#include "tools/common/text.hpp"
#include "tools/overlay.hpp"
#include "tools/overlay_chart.hpp"

namespace tercet::apps {
namespace {

namespace fs = std::filesystem;
using fpga::Design;

constexpr const char* chart_name = "exploration.svg";

/// What `--budget` says.
struct BudgetText {
  std::string image;
  std::map<std::string, int> numbers;

  void add(const std::string& text) {
    for (const std::string_view item : split_list(text)) {
      const std::size_t sign = item.find('=');
      if (item.empty()) fail("'{}' has an empty item", text);
      if (sign == std::string::npos) {
        if (!image.empty()) fail("it names two images, '{}' and '{}'", image, item);
        image = item;
        continue;
      }
      std::string key;
      one_of(key, {"multipliers", "memory", "bandwidth", "luts"})(std::string(trimmed(item.substr(0, sign))));
      const int number = parse_integer(trimmed(item.substr(sign + 1)), key == "bandwidth" ? 8 : 0, 1'000'000'000);
      if (!numbers.emplace(key, number).second) fail("it gives '{}' twice", key);
    }
  }
};

struct ExploreOptions {
  std::vector<std::string> paths;
  /// For all of them.
  ModelOptions model;
  BudgetText budget;
  fs::path output = "explored";
};

fpga::Budget budget_of(const BudgetText& text, const fpga::Architecture& reference, fpga::Family family) {
  fpga::Budget budget{fpga::modelled_resources(reference, family), reference.bus_bytes};
  if (text.image.empty()) {
    for (const char* key : {"multipliers", "memory", "bandwidth"}) {
      if (!text.numbers.contains(key)) fail("--budget names no image, so it must give {}=N", key);
    }
    budget.most.luts = std::numeric_limits<std::int64_t>::max();
  }
  for (const auto& [key, number] : text.numbers) {
    if (key == "multipliers") budget.most.dsp_blocks = number;
    if (key == "memory") budget.most.block_rams = number / fpga::block_ram_kilobytes(family);
    if (key == "bandwidth") budget.bus_bytes = number;
    if (key == "luts") budget.most.luts = number;
  }
  return budget;
}

/// An earlier answer may be replaced, unless a bitstream has been built from it.
void check_folder(const fs::path& folder) {
  if (folder.empty()) fail("-o needs a folder's name");
  if (fs::exists(folder) && !fs::is_directory(folder)) fail("{}: it is not a folder", folder.string());
  if (fs::exists(folder / "manifest.json") ||
      (fs::exists(folder / "architecture.json") && !fs::exists(folder / chart_name))) {
    fail("{}: it holds an image, which would be lost; choose another folder with -o", folder.string());
  }
}

std::vector<Workload> read_workloads(const ExploreOptions& options) {
  const Core core;
  std::vector<Workload> workloads;
  ModelOptions model = options.model;
  for (const std::string& path : options.paths) {
    model.path = path;
    workloads.emplace_back(read_model(core, model));
  }
  return workloads;
}

void require_work(const Design& reference, const std::vector<std::string>& paths) {
  for (std::size_t index = 0; index < paths.size(); ++index) {
    const ImageRank& rank = reference.ranks[index];
    if (!rank.fault.empty()) fail("{}: {}", paths[index], rank.fault);
    if (rank.cycles == 0) fail("{}: no layer runs on the overlay; 'tercet inspect -d FPGA' says why", paths[index]);
  }
}

std::string compare(const Design& best, const Design& reference, const std::vector<std::string>& paths) {
  Table table({"", ">the new image", ">" + reference.architecture.name});
  const auto add = [&](const std::string& name, const auto& figure) {
    table.add({name, format_count(figure(best)), format_count(figure(reference))});
  };
#define TERCET_DLA_ADD(name) add(#name, [](const Design& design) { return design.architecture.name; });
  TERCET_DLA_ADD(c_vec)
  TERCET_DLA_ADD(k_vec)
  TERCET_DLA_ADD(tile_slots)
  TERCET_DLA_ADD(buffer_words)
  TERCET_DLA_ADD(buffer_banks)
  TERCET_DLA_ADD(filter_lines)
  TERCET_DLA_ADD(bus_bytes)
#undef TERCET_DLA_ADD
  add(fmt::format("{} LUTs", fpga::name_of(best.resources.family)), [](const Design& d) { return d.resources.luts; });
  add("DSP blocks", [](const Design& design) { return design.resources.dsp_blocks; });
  add("block RAMs", [](const Design& design) { return std::llround(design.resources.block_rams); });
  for (std::size_t index = 0; index < paths.size(); ++index) {
    add("cycles of " + paths[index], [&](const Design& design) { return design.ranks[index].cycles; });
  }
  return table.text();
}

std::string title_of(const std::vector<std::string>& paths) {
  const std::string first = fs::path(paths.front()).filename();
  if (paths.size() == 1) return "Speed against area for " + first;
  return fmt::format("Speed against area: the geometric mean over {} and {} more", first, paths.size() - 1);
}

void write_image(const fs::path& folder, const fpga::Architecture& architecture, const std::string& chart) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) fail("cannot make the folder {}: {}", folder.string(), error.message());
  OutputFiles files;
  files.add(folder / chart_name).write(chart);
  files.add(folder / "architecture.json").write(fpga::to_json(architecture));
  files.commit();
}

void explore(const ExploreOptions& options) {
  if (options.paths.empty()) fail("give at least one MODEL");
  if (options.budget.image.empty() && options.budget.numbers.empty()) fail("give a --budget, such as large_fp16");
  const fs::path image =
      fpga::find_image(installation(), options.budget.image.empty() ? "large_fp16" : options.budget.image);
  const fpga::Architecture architecture = fpga::read_architecture(image);
  const fpga::Family family = fpga::read_family(image);
  const fpga::Budget budget = budget_of(options.budget, architecture, family);
  check_folder(options.output);

  std::optional<Progress> progress("Exploring");
  const std::vector<Workload> workloads = read_workloads(options);
  const Design reference = fpga::model_design(architecture, family, workloads);
  require_work(reference, options.paths);
  const std::vector<Design> designs = fpga::explore(workloads, reference, budget);
  progress.reset();
  if (designs.empty()) fail("no design within the budget runs what '{}' runs of the models", architecture.name);

  write_image(options.output, designs.front().architecture,
              draw_designs(title_of(options.paths), designs, reference, budget));
  print(fmt::format("{}\nThe best of {} designs has {:.2f} times the speed of {}. Speed and area are modelled.\n",
                    compare(designs.front(), reference, options.paths), designs.size(),
                    reference.seconds / designs.front().seconds, printable(architecture.name)));
  print_line(fmt::format("Wrote the image {}, with its {}.", options.output.string(), chart_name));
}

}  // namespace

Command explore_command() {
  const auto options = std::make_shared<ExploreOptions>();
  const std::vector<Option> own{
      {{"MODEL"}, "", "The models to design for", into(options->paths), Arity::list},
      {{"--budget"},
       "LIMITS",
       "An image, or multipliers=N,memory=KIB,bandwidth=BYTES[,luts=N]; or an image and some of those",
       [options](const std::string& text) { options->budget.add(text); },
       Arity::repeatable},
      {{"-o"}, "FOLDER", "The new image; 'explored' by default", into(options->output)},
      {{"--shape"},
       "'NAME[1,3,224,224]'",
       "Gives that input of every model a new shape; repeatable",
       into(options->model.read.inputs),
       Arity::repeatable}};
  return {"explore", "Designs the fastest image for some models within a budget, and draws speed against area",
          concatenated({own, source_options(options->model)}), [options] { explore(*options); }};
}

}  // namespace tercet::apps
