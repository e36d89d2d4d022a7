#include "tools/overlay_rank.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <memory>

#include "tools/commands.hpp"
#include "tools/common/compile_flags.hpp"
#include "tools/common/output_files.hpp"
#include "tools/common/preprocess_flags.hpp"
#include "tools/common/progress.hpp"
#include "tools/common/report.hpp"
#include "tools/common/terminal.hpp"
#include "tools/common/text.hpp"

namespace tercet::apps {
namespace {

struct RankOptions {
  ModelOptions model;
  InputOptions inputs;
  std::string device = "HETERO:FPGA,CPU";
  CompileFlags compile;
  std::filesystem::path report;
};

std::string describe(const std::vector<ImageRank>& ranks) {
  Table table({"image", "format", ">share", ">cycles", ">latency, ms", ">on the host, ms", "bound by", ">weight bytes",
               ">error"});
  std::string notes;
  for (const ImageRank& rank : ranks) {
    if (!rank.fault.empty()) {
      notes +=
          printable(fmt::format("{} does not run it: {}", rank.image, rank.fault.substr(0, rank.fault.find('\n')))) +
          '\n';
      continue;
    }
    table.add({rank.image + (rank.is_chosen ? " *" : ""), rank.format, fmt::format("{:.1f}%", 100 * rank.share),
               format_count(rank.cycles), format_milliseconds(1e3 * rank.seconds),
               format_milliseconds(1e3 * rank.host_seconds), rank.bound, format_count(rank.weight_bytes),
               rank.error ? fmt::format("{:.1e}", *rank.error) : "-"});
  }
  const bool has_choice = std::ranges::any_of(ranks, &ImageRank::is_chosen);
  return fmt::format("{}\n{}{} Times are modelled, and the host's are rough.\n", table.text(), notes,
                     has_choice ? "* is taken where no --image is given." : "None of them meets what was asked.");
}

Record record_of(const ImageRank& rank) {
  Record record{{"image", rank.image},
                {"format", rank.format},
                {"chosen", rank.is_chosen},
                {"fault", rank.fault},
                {"share", rank.share},
                {"cycles", rank.cycles},
                {"latency_ms", 1e3 * rank.seconds},
                {"host_ms", 1e3 * rank.host_seconds},
                {"bound", rank.bound},
                {"weight_bytes", rank.weight_bytes}};
  if (rank.error) record.push_back({"error", *rank.error});
  return record;
}

std::vector<ImageRank> rank_images(const Core& core, const Model& model, const RankOptions& options) {
  CompileOptions compiling = options.compile.rest;
  compiling.samples = options.compile.load_samples(options.inputs, model.inputs(), true);
  const Progress progress("Ranking images");
  return core.rank_images(model, options.device, compiling);
}

void rank(const RankOptions& options) {
  const Core core;
  const Model model = read_model(core, options.model);
  check_outputs({options.report}, options.model, options.compile.input_paths(options.inputs, model.inputs()));
  const std::vector<ImageRank> ranks = rank_images(core, model, options);
  print(describe(ranks));
  if (options.report.empty()) return;
  std::vector<Record> records(ranks.size());
  std::ranges::transform(ranks, records.begin(), record_of);
  OutputFiles files;
  files.add(options.report)
      .write(to_json({{"model", options.model.path.string()}, {"device", options.device}, {"images", records}}));
  files.commit();
}

}  // namespace

Command rank_command() {
  const auto options = std::make_shared<RankOptions>();
  const std::vector<Option> own{{{"-d", "--device"}, "DEVICE", "HETERO:FPGA,CPU by default", into(options->device)},
                                {{"--report"}, "FILE.json", "Writes the table", into(options->report)}};
  return {"rank", "Shows how a model would do on each image; with -i, also its error against f32",
          concatenated({model_options(options->model, "--shape"), input_options(options->inputs),
                        frame_options(options->model.preprocessing), own, options->compile.placement_options(),
                        options->compile.bound_options()}),
          [options] {
            if (options->model.preprocessing) move_into_model(options->inputs.pictures, options->model.preprocessing);
            rank(*options);
          }};
}

}  // namespace tercet::apps
