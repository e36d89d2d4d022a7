#include "samples/benchmark_app/foreign_flags.hpp"

#include "tercet/error.hpp"

namespace tercet::apps {
namespace {

struct ForeignFlag {
  std::vector<std::string> names;
  Arity arity;
  bool is_fatal;
  std::string why;
};

}  // namespace

std::vector<Option> foreign_flags(std::vector<std::string>& notes) {
  using enum Arity;
  const std::vector<ForeignFlag> flags{
      {{"-layout"}, optional, false, "the batch is the first axis, and a picture's layout follows from its shape"},
      {{"-load_from_file", "-lfile"}, truth, false, "with -cache_dir, a model is not read unless it must be"},
      {{"-inference_only"}, truth, false, "inputs are never copied"},
      {{"-no_warmup"}, truth, false, "the first inference always runs apart, and is printed"},
      {{"-pcseq"}, truth, false, "each shape's latency is always printed"},
      {{"-pin", "--infer_threads_pinning"}, optional, false, "threads are not pinned; use taskset"},
      {{"-use_device_mem"}, truth, false, "inputs and outputs are always in host memory"},
      {{"-op", "--output_precision"}, optional, true, "outputs keep the model's types"},
      {{"-iop", "--input_output_precision"}, optional, true, "use --input-type, with --preprocess NAME"},
      {{"-extensions"}, optional, true, "an application defines its own ops; see samples/custom_op"},
      {{"-c", "--path_to_cldnn_config"}, optional, true, "the GPU takes no custom kernels"},
      {{"-exec_graph_path"}, optional, true, "use tercet inspect -d DEVICE --graph FILE.dot"},
      {{"-dump_config"}, optional, true, "every setting is a flag, and -report_type writes those in force"},
      {{"-load_config"}, optional, true, "every setting is a flag"}};
  std::vector<Option> options;
  for (const ForeignFlag& flag : flags) {
    const auto take = [&notes, flag](const std::string& /*value*/) {
      if (flag.is_fatal) throw Error("it does not apply to Tercet: " + flag.why);
      notes.push_back(flag.names.front() + " does not apply to Tercet, and is ignored: " + flag.why);
    };
    options.push_back({flag.names, "", "Does not apply: " + flag.why, take, flag.arity});
  }
  return options;
}

}  // namespace tercet::apps
