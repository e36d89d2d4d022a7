#include <algorithm>
#include <limits>

#include "tools/commands.hpp"

namespace tercet::apps {
namespace {

/// The options that every command on a model has, then `others`. `shape_name` is the one that reshapes.
std::vector<Option> with_model(ModelOptions& model, const std::string& shape_name, const std::vector<Option>& others) {
  std::vector<Option> options{
      {{"MODEL"}, "", "A model's file, or a SavedModel's folder", into(model.path), Arity::required},
      {{shape_name},
       "'NAME[1,3,?,?]'",
       "Gives an input a new shape, where ? is unknown; repeatable",
       into(model.read.inputs),
       Arity::repeatable}};
  for (const auto& group : {source_options(model), others}) options.insert(options.end(), group.begin(), group.end());
  return options;
}

Command convert_command(ConvertOptions& options) {
  const std::vector<Option> own{
      {{"--output"},
       "NAME",
       "A tensor that becomes an output in place of the model's own; repeatable",
       into(options.model.read.outputs),
       Arity::repeatable},
      {{"-o"}, "FILE.xml", "The IR to write; its .bin goes beside it", into(options.output), Arity::required},
      {{"--compress-to-fp16"}, "", "Stores the weights as f16", into(options.compress_to_fp16), Arity::flag}};
  return {"convert", "Optimises a model and writes it as IR", with_model(options.model, "--input", own),
          [&options] { convert(options); }};
}

Command run_command(RunOptions& options) {
  const auto set_precision = [&options](const std::string& name) { options.compile.precision = to_precision(name); };
  std::vector<Option> own = input_options(options.inputs);
  own.insert(
      own.end(),
      {{{"-o"}, "FILE.npz", "Writes the outputs by name; FILE.npy takes a single one", into(options.output)},
       {{"-d", "--device"}, "DEVICE", "CPU by default; 'tercet devices' lists them", into(options.device)},
       {{"--precision"}, "P", "The device's arithmetic; f32 by default", set_precision},
       {{"--threads"}, "N", "The most threads to use", into(options.compile.threads, 0, max_threads)},
       {{"--labels"}, "FILE", "Class names, one a line; prints the best classes", into(options.labels)},
       {{"--top"},
        "N",
        "How many classes to print; 5 by default",
        into(options.top, 1, std::numeric_limits<int>::max())},
       {{"--report"}, "FILE.json", "Writes the device, the times and each layer's kernel", into(options.report)}});
  std::ranges::copy(placement_options(options.compile), std::back_inserter(own));
  return {"run", "Runs a model on arrays or pictures", with_model(options.model, "--shape", own),
          [&options] { run(options); }};
}

Command inspect_command(InspectOptions& options) {
  std::vector<Option> own = placement_options(options.compile);
  own.insert(own.begin(),
             {{{"-d", "--device"}, "DEVICE", "Also shows where each layer would run", into(options.device)},
              {{"--graph"}, "FILE.dot", "Writes that as a Graphviz graph", into(options.graph)}});
  return {"inspect", "Shows a model's ports, ops and cost", with_model(options.model, "--input", own),
          [&options] { inspect(options); }};
}

}  // namespace
}  // namespace tercet::apps

int main(int argc, char** argv) {
  using namespace tercet::apps;
  ConvertOptions converting;
  RunOptions running;
  InspectOptions inspecting;
  const Command program{.name = "tercet",
                        .description = "Converts, inspects and runs neural networks",
                        .subcommands = {convert_command(converting),
                                        run_command(running),
                                        inspect_command(inspecting),
                                        {"devices", "Lists the devices that can run a model here", {}, list_devices}}};
  return run_program(program, argc, argv);
}
