#include "tools/common/compile_flags.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "tercet/error.hpp"
#include "tercet/exported_model.hpp"
#include "tools/common/text.hpp"

namespace tercet::apps {

CompileJob CompileFlags::job(const ModelOptions& model, const std::string& device) const {
  CompileJob job{device.empty() ? "CPU" : device, rest, rest.max_error || !samples.empty()};
  const std::optional<ExportSettings> exported = read_export_settings(model.path);
  CompileOptions& options = job.options;
  if (exported && (device.empty() || lower_case(device) == lower_case(exported->device))) {
    const CompileOptions& own = exported->options;
    job.device = exported->device;
    options.hint = own.hint;
    options.precision = own.precision;
    options.optimize = own.optimize;
    if (options.streams == 0 && hint.value_or(own.hint) == own.hint) options.streams = own.streams;
    if (options.threads == 0) options.threads = own.threads;
    if (options.image.empty() && !options.max_error) options.image = own.image;
    if (options.affinity.empty()) options.affinity = own.affinity;
  }
  options.hint = hint.value_or(options.hint);
  options.precision = precision.value_or(options.precision);
  return job;
}

std::vector<SampleInputs> CompileFlags::load_samples(const InputOptions& inputs, const std::vector<Port>& ports,
                                                     bool always) const {
  constexpr std::size_t most_from_inputs = 16;
  if (samples.empty() && inputs.arguments.empty() && rest.max_error) {
    throw Error("--max-error needs sample inputs; give them with --samples");
  }
  if (samples.empty() && (inputs.arguments.empty() || !(always || rest.max_error))) return {};
  const InputFiles files({samples.empty() ? inputs.arguments : samples, inputs.pictures}, ports);
  std::vector<SampleInputs> loaded(samples.empty() ? std::min(files.run_count(), most_from_inputs) : files.run_count());
  for (std::size_t input = 0; input < ports.size(); ++input) {
    if (!files.covers(input)) throw Error(fmt::format("the samples give no data for {}", describe({ports[input]})));
    for (std::size_t run = 0; run < loaded.size(); ++run) {
      loaded[run][ports[input].name()] = files.load(run, input, ports[input]);
    }
  }
  return loaded;
}

std::vector<std::filesystem::path> CompileFlags::input_paths(const InputOptions& inputs,
                                                             const std::vector<Port>& ports) const {
  std::vector<std::filesystem::path> paths;
  for (const std::vector<std::string>& arguments : {inputs.arguments, samples}) {
    if (arguments.empty()) continue;
    std::ranges::copy(InputFiles({arguments, inputs.pictures}, ports).paths(), std::back_inserter(paths));
  }
  return paths;
}

std::vector<Option> CompileFlags::bound_options() {
  const auto set_bound = [this](const std::string& text) {
    rest.max_error = parse_real(text);
    if (rest.max_error < 0) throw Error("the bound cannot be negative");
  };
  return {{{"--max-error"},
           "E",
           "Takes the FPGA's fastest image whose relative error on the samples is within E",
           set_bound},
          {{"--samples"},
           "[NAME=]PATH",
           "Inputs for choosing the image, if not the first 16 of -i; repeatable",
           into(samples),
           Arity::repeatable}};
}

std::vector<Option> CompileFlags::placement_options() {
  const auto add_affinity = [this](const std::string& text) {
    const std::size_t sign = text.rfind('=');
    if (sign == std::string::npos) throw Error(fmt::format("'{}' is not of the form LAYER=DEVICE", text));
    rest.affinity[text.substr(0, sign)] = text.substr(sign + 1);
  };
  return {{{"--image"}, "NAME", "The FPGA's overlay image, by name or folder", into(rest.image)},
          {{"--affinity"},
           "LAYER=DEVICE",
           "Puts a layer on one of HETERO's devices; repeatable",
           add_affinity,
           Arity::repeatable}};
}

std::vector<Option> CompileFlags::common_options() {
  return concatenated({placement_options(),
                       {{{"--cache-dir", "-cache_dir", "-cdir"},
                         "FOLDER",
                         "Keeps what compiling makes, so that the next start is quick",
                         into(rest.cache_dir)},
                        {{"--tune"},
                         "",
                         "Times the GPU's choices of tile, and keeps the best in the cache",
                         into(rest.tune),
                         Arity::flag}}});
}

std::vector<Option> CompileFlags::options() {
  const auto set_precision = [this](const std::string& name) { precision = to_precision(name); };
  return concatenated({{{{"--precision"}, "P", "The device's arithmetic; f32 by default", set_precision},
                        {{"--threads"}, "N", "The most threads to use", into(rest.threads, 0, max_threads)}},
                       common_options()});
}

bool is_hetero(const std::string& device) { return trimmed(lower_case(device)).starts_with("hetero"); }

Precision to_precision(const std::string& name) {
  if (const auto precision = parse_precision(lower_case(name))) return *precision;
  throw Error(fmt::format("'{}' is none of f32, f16, bf16, bfp16", name));
}

}  // namespace tercet::apps
