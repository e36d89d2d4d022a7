#include <fmt/format.h>

#include "tercet/exported_model.hpp"
#include "tools/commands.hpp"
#include "tools/common/output_files.hpp"
#include "tools/common/progress.hpp"
#include "tools/common/terminal.hpp"
#include "tools/common/text.hpp"

namespace tercet::apps {
namespace {

void write(const Core& core, const Model& model, const CompileJob& job, const std::filesystem::path& path) {
  const Progress progress("Compiling for " + job.device);
  core.export_model(model, path, job.device, job.options);
}

}  // namespace

void compile(const ExportOptions& options) {
  check_outputs({options.output}, options.model);
  CompileJob job = options.compile.job(options.model, options.device);
  const Core core;
  const Model model = read_model(core, options.model);
  print(port_table(model.inputs(), model.outputs()).text());
  const InputOptions no_inputs{.pictures = options.pictures};
  check_outputs({options.output}, options.model, options.compile.input_paths(no_inputs, model.inputs()));
  job.options.samples = options.compile.load_samples(no_inputs, model.inputs());
  write(core, model, job, options.output);
  const std::string image = read_export_settings(options.output).value().options.image;
  print_line(fmt::format("Wrote {} for {}{} ({} bytes)", options.output.string(), job.device,
                         image.empty() ? "" : ", with the image " + image, format_count(file_size(options.output))));
  if (image.empty() && !job.options.image.empty()) {
    print_line("The image's folder is not within that of the file, so running it takes --image again");
  }
}

}  // namespace tercet::apps
