#include <fmt/format.h>
#include <malloc.h>

#include <atomic>

#include "tercet/error.hpp"
#include "tools/binarizing.hpp"
#include "tools/commands.hpp"
#include "tools/common/output_files.hpp"
#include "tools/common/progress.hpp"
#include "tools/common/terminal.hpp"
#include "tools/common/text.hpp"

namespace tercet::apps {
namespace {

namespace fs = std::filesystem;

/// An IR that is saved over itself with nothing changed is still the same model.
bool rewrites_in_place(const ConvertOptions& options, const fs::path& bin) {
  const ModelOptions& model = options.model;
  ModelOptions but_for_weights = model;
  but_for_weights.weights.clear();
  return is_same_file(model.path, options.output) && extension_of(model.path) == ".xml" &&
         (model.weights.empty() || is_same_file(model.weights, bin)) && !but_for_weights.changes_the_model() &&
         !options.compress_to_fp16 && !options.binarize;
}

void save(const Model& model, const ConvertOptions& options) {
  const HeldSignals signals;
  std::atomic<double> written = 0;
  const Progress progress("Converting", [&written] { return written.load(); });
  const auto on_progress = [&written](double share) {
    written = share;
    if (share < 1) HeldSignals::check();
  };
  model.save(options.output, {.compress_to_fp16 = options.compress_to_fp16, .progress = on_progress});
}

}  // namespace

void convert(const ConvertOptions& options) {
  const fs::path& xml = options.output;
  if (extension_of(xml) != ".xml") throw Error(xml.string() + ": the name of an IR must end in .xml");
  if (!options.binarize && !(options.keep_float.empty() && options.samples.empty())) {
    throw Error("--keep-float and --samples are for --binarize");
  }
  const fs::path bin = fs::path(xml).replace_extension(".bin");
  if (!rewrites_in_place(options, bin)) check_outputs({xml, bin}, options.model);

  // Each pass frees a whole graph. Fast bins would put off merging its blocks, and then visit them out of order.
  mallopt(M_MXFAST, 0);
  Model model = read_model(Core(), options.model);
  if (!options.samples.empty()) {
    check_outputs({xml, bin}, options.model, InputFiles({options.samples, options.pictures}, model.inputs()).paths());
  }
  if (options.binarize) model = binarize_and_report(model, options);
  print(port_table(model.inputs(), model.outputs()).text());
  save(model, options);
  print_line(fmt::format("Wrote {} and {} ({} bytes)", xml.string(), bin.string(), format_count(file_size(bin))));
  if (as_text(map_file(xml)).find("version=\"tercet1\"") != std::string_view::npos) {
    print("Some layers have no form in OpenVINO's IR and carry the version 'tercet1': only Tercet reads this file.\n");
  }
}

}  // namespace tercet::apps
