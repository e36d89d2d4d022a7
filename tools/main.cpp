#include <limits>

#include "tercet/error.hpp"
#include "tools/commands.hpp"
#include "tools/common/preprocess_flags.hpp"
#include "tools/common/text.hpp"
#include "tools/overlay.hpp"

namespace tercet::apps {

std::vector<Option> model_options(ModelOptions& model, const std::string& shape_name) {
  return concatenated({{{{"MODEL"}, "", "A model's file, or a SavedModel's folder", into(model.path), Arity::required},
                        {{shape_name},
                         "'NAME[1,3,?,?]'",
                         "Gives an input a new shape, where ? is unknown; repeatable",
                         into(model.read.inputs),
                         Arity::repeatable}},
                       source_options(model)});
}

namespace {

Option output_option(ModelOptions& model) {
  return {{"--output"},
          "NAME",
          "A tensor that becomes an output in place of the model's own; repeatable",
          into(model.read.outputs),
          Arity::repeatable};
}

Option device_option(std::string& device) {
  return {{"-d", "--device"}, "DEVICE", "CPU by default; 'tercet devices' lists them", into(device)};
}

Command convert_command(ConvertOptions& options) {
  const std::vector<Option> own{
      output_option(options.model),
      {{"-o"}, "FILE.xml", "The IR to write; its .bin goes beside it", into(options.output), Arity::required},
      {{"--compress-to-fp16"}, "", "Stores the weights as f16", into(options.compress_to_fp16), Arity::flag},
      {{"--binarize"},
       "",
       "Makes each filter one size times its signs, and prints the error",
       into(options.binarize),
       Arity::flag},
      {{"--keep-float"},
       "LAYER",
       "A layer that --binarize leaves as it is; repeatable",
       into(options.keep_float),
       Arity::repeatable},
      {{"--samples"},
       "[NAME=]PATH",
       "Inputs on which --binarize measures the error; repeatable",
       into(options.samples),
       Arity::repeatable}};
  return {"convert", "Optimises a model and writes it as IR",
          concatenated({model_options(options.model, "--input"), frame_options(options.model.preprocessing),
                        picture_options(options.pictures), own}),
          [&options] {
            move_into_model(options.pictures, options.model.preprocessing);
            convert(options);
          }};
}

Command compile_command(ExportOptions& options) {
  const auto set_hint = [&options](const std::string& text) {
    std::string name;
    one_of(name, {"latency", "throughput"})(text);
    options.compile.hint = name == "latency" ? Hint::latency : Hint::throughput;
  };
  const std::vector<Option> own{
      output_option(options.model),
      {{"-o"}, "FILE", "The compiled model to write, such as m.tercet", into(options.output), Arity::required},
      device_option(options.device),
      {{"--hint"}, "HINT", "latency (the default) or throughput", set_hint},
      {{"--streams"}, "N", "Requests that run at the same time", into(options.compile.rest.streams, 0, max_threads)}};
  return {"compile", "Compiles a model into one file that starts at once",
          concatenated({model_options(options.model, "--input"), frame_options(options.model.preprocessing),
                        picture_options(options.pictures), own, options.compile.options(),
                        options.compile.bound_options()}),
          [&options] {
            move_into_model(options.pictures, options.model.preprocessing);
            compile(options);
          }};
}

Command run_command(RunOptions& options) {
  const std::vector<Option> own{
      {{"-o"}, "FILE.npz", "Writes the outputs by name; FILE.npy takes a single one", into(options.output)},
      device_option(options.device),
      {{"--labels"}, "FILE", "Class names, one a line; prints the best classes", into(options.labels)},
      {{"--top"},
       "N",
       "How many classes to print; 5 by default",
       into(options.top, 1, std::numeric_limits<int>::max())},
      {{"--report"}, "FILE.json", "Writes the device, the times and each layer's kernel", into(options.report)}};
  return {"run", "Runs a model on arrays or pictures",
          concatenated({model_options(options.model, "--shape"), input_options(options.inputs),
                        frame_options(options.model.preprocessing), own, options.compile.options(),
                        options.compile.bound_options()}),
          [&options] {
            if (options.model.preprocessing) move_into_model(options.inputs.pictures, options.model.preprocessing);
            run(options);
          }};
}

Command compare_command(CompareOptions& options) {
  const auto set_tolerance = [&options](const std::string& text) {
    options.tolerance = parse_real(text);
    if (options.tolerance < 0) throw Error("the tolerance cannot be negative");
  };
  const std::vector<Option> own{
      {{"-d", "--device"},
       "DEVICE",
       "Two or more; the first is taken as right, and runs in f32",
       into(options.devices),
       Arity::repeatable},
      {{"--tolerance"}, "E", "The largest error that is right; 1e-4 in f32, and else 0.02", set_tolerance},
      {{"--all-layers"},
       "",
       "Also shows the layers inside fused kernels, which splits those",
       into(options.all_layers),
       Arity::flag}};
  return {"compare", "Shows each layer's error on one device against another",
          concatenated(
              {model_options(options.model, "--shape"), input_options(options.inputs), own, options.compile.options()}),
          [&options] { compare(options); }};
}

Command inspect_command(InspectOptions& options) {
  const std::vector<Option> own{
      {{"-d", "--device"}, "DEVICE", "Also shows where each layer would run", into(options.device)},
      {{"--graph"}, "FILE.dot", "Writes that as a Graphviz graph", into(options.graph)}};
  return {"inspect", "Shows a model's ports, ops and cost",
          concatenated({model_options(options.model, "--input"), own, options.compile.placement_options()}),
          [&options] { inspect(options); }};
}

}  // namespace
}  // namespace tercet::apps

int main(int argc, char** argv) {
  using namespace tercet::apps;
  ConvertOptions converting;
  ExportOptions exporting;
  RunOptions running;
  CompareOptions comparing;
  InspectOptions inspecting;
  Command program{.name = "tercet",
                  .description = "Converts, inspects and runs neural networks",
                  .subcommands = {convert_command(converting),
                                  compile_command(exporting),
                                  run_command(running),
                                  compare_command(comparing),
                                  inspect_command(inspecting),
                                  {"devices", "Lists the devices that can run a model here", {}, list_devices}}};
#ifdef TERCET_HAS_OVERLAY
  program.subcommands.push_back(overlay_command());
#endif
  return run_program(program, argc, argv);
}
