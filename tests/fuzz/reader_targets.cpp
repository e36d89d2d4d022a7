// The targets for models, exported models and arrays.
#include <algorithm>
#include <sstream>

#include "core/cache/archive.hpp"
#include "core/cache/snapshot.hpp"
#include "core/graph/bodies.hpp"
#include "core/graph/kernel_operands.hpp"
#include "core/graph/kernel_steps.hpp"
#include "core/ir/ir.hpp"
#include "core/ir/weights.hpp"
#include "core/passes/bodies.hpp"
#include "core/passes/passes.hpp"
#include "core/passes/quantization/quantization.hpp"
#include "core/support/budget.hpp"
#include "core/support/mapped_files.hpp"
#include "tercet/core.hpp"
#include "tercet/exported_model.hpp"
#include "tests/fuzz/harness.hpp"
#include "tools/common/npz.hpp"

namespace tercet::fuzz {
namespace {

namespace fs = std::filesystem;

/// Far below the product's, so that an input which is slow has found work that no budget counts.
constexpr Budget small_budget{.nodes = 20'000, .bytes = 8 << 20, .steps = 1 << 20, .folding = 1 << 18};
constexpr std::uint64_t max_run_steps = 1 << 16;

Tensor made_up(const TensorInfo& input) {
  Shape shape(input.shape.size());
  std::ranges::transform(input.shape, shape.begin(), [](Dim size) { return size.value_or(2); });
  if (element_count(shape) > static_cast<std::int64_t>(max_run_steps)) return {};
  const Tensor numbers(f32, shape);
  int count = 0;
  for (float& number : numbers.data<float>()) number = static_cast<float>(count++ * 3 % 7) / 4;
  return numbers.converted(input.type);
}

/// Runs the reference kernels of the nodes that are quick, as folding would if the inputs were constants.
void run_kernels(const Graph& graph) {
  std::vector<Tensor> values(graph.value_count());
  for (const GraphPort& input : graph.inputs()) values[input.value.id()] = made_up(input.value.info());
  for (const Node* node : graph.nodes()) {
    std::vector<Tensor> inputs;
    inputs.reserve(node->inputs.size());
    for (const Value input : node->inputs) inputs.push_back(input.known() ? input.known() : values[input.id()]);
    const bool has_inputs = std::ranges::all_of(inputs, [](const Tensor& input) { return static_cast<bool>(input); });
    if (!has_inputs || !node->op->kernel || has_bodies(*node->op)) continue;
    const KernelOperands operands(node->attributes, inputs);
    if (kernel_steps(*node->op, operands, node->op->infer(operands, -1)) > max_run_steps) continue;
    std::ranges::move(node->op->evaluate(node->attributes, inputs), &values[node->first_value_id]);
  }
}

void run_passes(const Graph& source) {
  const Graph graph = optimize(widen_to_f32(source));
  ir::WeightsWriter weights;
  write_ir_text(passes::apply_everywhere(graph, lower_for_ir), weights);
  if (std::ranges::any_of(graph.nodes(), [](const Node* node) { return passes::is_quantization(*node); })) {
    passes::lower_quantization(graph, passes::QuantizationSupport::integers, true);
  }
  run_kernels(graph);
}

/// The part "options" has the flags of `tercet convert`, with blanks between all words.
ReadOptions options_of(const Bundle& bundle) {
  ReadOptions options;
  const auto part = std::ranges::find(bundle, "options", &Part::name);
  std::istringstream words(part == bundle.end() ? "" : part->bytes);
  for (std::string flag, name, shape; words >> flag;) {
    if (flag == "--random-weights") options.random_weights = true;
    if (flag == "--frame-subsampling") words >> options.frame_subsampling;
    if (flag == "--output") words >> options.outputs.emplace_back();
    if (flag == "--input" && words >> name >> shape) options.inputs[name] = parse_shape(shape);
  }
  return options;
}

void read_model(Bundle bundle) {
  for (Part& part : bundle) {
    if (part.name.ends_with(".index")) reseal_checkpoint_index(part.bytes);
  }
  const fs::path path = write_files(bundle);
  FileWatch watch;
  std::optional<Model> model;
  within_budget(small_budget, [&] { model = Core().read_model(path, options_of(bundle)); });
  for (const MappedFile& file : watch.files) {
    if (*canonical(file.path).lexically_relative(canonical(path.parent_path())).begin() == "..") {
      report("a model read " + file.path.string());
    }
  }
  within_budget(small_budget, [&] { run_passes(model->graph()); });
}

/// Never the device that a file names, which could be a board on the network.
constexpr std::string_view device = "REFERENCE";
const CompileOptions one_thread{.threads = 1};

/// It starts with a digest of this build and this processor.
std::string find_graph_section() {
  Graph graph;
  graph.add_output({"y"}, graph.add_input({"x"}, {f32, {1}}));
  const fs::path path = write_files({{"first.tercet", ""}});
  Core().export_model(Model(std::move(graph), "first"), path, device, one_thread);
  const std::string file(cache::text_of(map_file(path).bytes()));
  constexpr std::string_view ending = "/graph";
  constexpr std::size_t digests = 64;
  return file.substr(file.find(ending) - digests, digests + ending.size());
}

/// Takes a whole file, or its sections, so that they can change in length.
void load_exported(Bundle bundle) {
  static const std::string graph_section = find_graph_section();
  const bool is_whole = bundle.front().name.ends_with(".tercet");
  if (is_whole) reseal_archive(bundle.front().bytes);
  const fs::path path = write_files({{"model.tercet", bundle.front().bytes}});
  cache::ArchiveWriter writer;
  for (const auto& [name, bytes] : bundle)
    writer.add(name == "graph" ? graph_section : name, {{cache::to_tensor(bytes)}});
  if (!is_whole) writer.write(path);

  read_export_settings(path);
  within_budget(small_budget, [&] {
    const bool was_precompiled = Core().compile_model(path, device, one_thread).was_precompiled();
    if (!was_precompiled) return;
    const cache::Archive archive(map_file(path));
    cache::RecordReader record(archive.read(graph_section).bytes());
    record.text();
    run_kernels(cache::read_snapshot(record, [&](std::int64_t offset, ElementType type, Shape shape) {
      return archive.read("weights").region(offset, type, std::move(shape));
    }));
  });
}

void take_any_array(ElementType /*type*/, const Shape& /*shape*/) {}

void read_array(const Bundle& bundle) { apps::read_npy(map_file(write_files(bundle)), take_any_array); }

void read_arrays(const Bundle& bundle) {
  const apps::NpzReader archive(map_file(write_files(bundle)));
  for (std::size_t index = archive.names().size(); index-- > 0;) archive.read(index, take_any_array);
}

}  // namespace

std::map<std::string, Target> targets() {
  std::map<std::string, Target> all{{"exported", {load_exported}}, {"npy", {read_array}}, {"npz", {read_arrays}}};
  for (const char* format : {"ir", "onnx", "tensorflow", "keras", "tflite", "caffe", "darknet", "mxnet", "kaldi"}) {
    all[format] = {read_model};
  }
  return all;
}

}  // namespace tercet::fuzz
