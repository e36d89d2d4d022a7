#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "tercet/error.hpp"
#include "tercet/plugin/graph.hpp"
#include "tercet/plugin/ops.hpp"
#include "tercet/plugin/relative_error.hpp"
#include "tools/commands.hpp"
#include "tools/common/progress.hpp"
#include "tools/common/tensor_values.hpp"
#include "tools/common/terminal.hpp"

namespace tercet::apps {
namespace {

constexpr double f32_tolerance = 1e-4;
constexpr double narrow_tolerance = 2e-2;

struct Outcome {
  /// With the precision, where that is not f32.
  std::string name;
  bool is_f32;
  std::vector<Tensor> outputs;
  std::vector<LayerCounter> counters;
  std::string image;
};

Outcome run_on(const Core& core, const Model& model, const CompileJob& job, const std::vector<Tensor>& inputs) {
  const Progress progress("Running on " + job.device);
  const CompiledModel compiled = core.compile_model(model, job.device, job.options);
  InferRequest request = compiled.create_infer_request();
  for (std::size_t input = 0; input < inputs.size(); ++input) request.set_input(input, inputs[input]);
  request.infer();
  Outcome outcome{
      compiled.device(), job.options.precision == Precision::f32, {}, request.counters(), compiled.options().image};
  if (!outcome.is_f32) outcome.name += fmt::format(" ({})", to_string(job.options.precision));
  if (std::ranges::any_of(outcome.counters, [](const LayerCounter& counter) { return counter.overlay.has_value(); })) {
    outcome.is_f32 = false;
  }
  while (outcome.outputs.size() < model.outputs().size())
    outcome.outputs.push_back(request.output(outcome.outputs.size()));
  return outcome;
}

/// The kernels of one run that each source layer is part of.
class KernelMap {
 public:
  explicit KernelMap(const std::vector<LayerCounter>& counters) {
    for (std::size_t kernel = 0; kernel < counters.size(); ++kernel) {
      for (const std::string& layer : counters[kernel].layers) kernels_[layer].insert(kernel);
    }
  }

  bool runs(const Node& node) const { return kernels_.contains(node.name()); }
  bool fuses(const Node& a, const Node& b) const {
    if (!runs(a) || !runs(b)) return false;
    return std::ranges::any_of(kernels_.at(a.name()),
                               [&](std::size_t kernel) { return kernels_.at(b.name()).contains(kernel); });
  }

 private:
  std::map<std::string, std::set<std::size_t>> kernels_;
};

/// The tensors between layers. Reading one that a kernel keeps to itself would split the kernel, and hide its fault;
/// so unless `all` is set, only those are taken that every device computes anyway.
std::vector<Value> find_probes(const Graph& graph, const std::vector<Outcome>& outcomes, bool all) {
  std::vector<KernelMap> maps;
  maps.reserve(outcomes.size());
  for (const Outcome& outcome : outcomes) maps.emplace_back(outcome.counters);
  const Readers readers(graph);
  std::vector<bool> is_computed(graph.nodes().size());
  std::vector<Value> probes;
  for (const Node* node : graph.nodes()) {
    is_computed[node->index] =
        node->is(ops::Parameter) || (!node->is(ops::ShapeOf) && std::ranges::any_of(node->inputs, [&](Value input) {
          return is_computed[input.node->index];
        }));
    if (!is_computed[node->index] || !std::ranges::any_of(maps, [&](const KernelMap& map) { return map.runs(*node); }))
      continue;
    const auto is_outside = [&](const Node* reader) {
      const auto fuses = [&](const KernelMap& map) { return map.fuses(*node, *reader); };
      return reader->name() != node->name() && (all || std::ranges::none_of(maps, fuses));
    };
    for (std::size_t port = 0; port < node->outputs.size() && !node->inputs.empty(); ++port) {
      const Value value = node->output(port);
      if (readers.is_output(value) || std::ranges::any_of(readers.of(value), is_outside)) probes.push_back(value);
    }
  }
  return probes;
}

/// The source layers that lead to a probe from the probes before it, first to last, with the first one's op.
struct Stretch {
  std::vector<std::string> layers;
  std::string op;
};

Stretch stretch_to(Value probe, const std::set<std::size_t>& probe_ids) {
  constexpr std::size_t longest = 16;
  Stretch stretch;
  for (const Node* node = probe.node; node != nullptr && stretch.layers.size() < longest;) {
    if (stretch.layers.empty() || stretch.layers.front() != node->name())
      stretch.layers.insert(stretch.layers.begin(), node->name());
    stretch.op = node->op->name;
    const Value data = node->inputs.front();
    node = data.known() || data.node->inputs.empty() || probe_ids.contains(data.id()) ? nullptr : data.node;
  }
  return stretch;
}

/// The model with these tensors as outputs, before its own.
Model with_probes(const Model& model, const std::vector<Value>& probes) {
  const Graph& source = model.graph();
  Graph graph;
  std::vector<Value> copies;
  for (const Node* node : source.nodes()) {
    std::vector<Value> inputs = node->inputs;
    for (Value& input : inputs) input = copies[input.id()];
    const Node& copy = node->is(ops::Parameter)
                           ? *graph.add_input(source.inputs()[graph.inputs().size()].names, node->outputs[0]).node
                           : graph.add_copy(*node, std::move(inputs));
    for (std::size_t port = 0; port < copy.outputs.size(); ++port) copies.push_back(copy.output(port));
  }
  for (const Value probe : probes) graph.add_output({fmt::format("probe {}", probe.id())}, copies[probe.id()]);
  for (const GraphPort& output : source.outputs()) graph.add_output(output.names, copies[output.value.id()]);
  return {std::move(graph), model.source()};
}

std::vector<Tensor> load_inputs(const InputOptions& options, const Model& model) {
  const InputFiles files(options, model.inputs());
  if (files.run_count() > 1) throw Error(fmt::format("-i gives {} runs, and compare takes one", files.run_count()));
  std::minstd_rand random(1);
  std::vector<Tensor> inputs;
  for (const Port& port : model.inputs()) {
    if (!files.covers(inputs.size())) {
      print_line(fmt::format("Input '{}' has no file, and gets made-up values.", port.name()));
    }
    inputs.push_back(files.covers(inputs.size()) ? files.load(0, inputs.size(), port)
                                                 : random_tensor(port, random, "--shape or -i"));
  }
  return inputs;
}

/// Errors against the first outcome, as a table with a row for each of the first outputs, and a verdict for each
/// device.
class ErrorTable {
 public:
  ErrorTable(std::vector<std::string> headings, const std::vector<Outcome>& outcomes, std::optional<double> tolerance)
      : outcomes_(outcomes), tolerance_(tolerance), first_wrong_(outcomes.size()), table_([&] {
          headings.emplace_back("shape");
          for (const Outcome& outcome : std::span(outcomes).subspan(1)) headings.push_back('>' + outcome.name);
          return headings;
        }()) {}

  void add(std::vector<std::string> cells, const std::string& description) {
    const Tensor& expected = outcomes_.front().outputs[rows_];
    cells.push_back(to_string(expected.shape()));
    for (std::size_t device = 1; device < outcomes_.size(); ++device) {
      const double error = relative_error(outcomes_[device].outputs[rows_], expected);
      const bool is_wrong = !(error <= tolerance(device));
      cells.push_back(fmt::format("{}{:.1e}", is_wrong ? "* " : "", error));
      if (is_wrong && first_wrong_[device].empty()) {
        first_wrong_[device] = fmt::format("{}, with an error of {:.1e}", description, error);
      }
    }
    table_.add(std::move(cells));
    ++rows_;
  }

  std::string text(std::string_view noun) const {
    std::string text = table_.text();
    for (std::size_t device = 1; device < outcomes_.size(); ++device) {
      const std::string limit = fmt::format("{:g} of {}", tolerance(device), outcomes_.front().name);
      text += printable(first_wrong_[device].empty()
                            ? fmt::format("{}: every {} is within {}.", outcomes_[device].name, noun, limit)
                            : fmt::format("{}: the first {} that is not within {} is {}.", outcomes_[device].name, noun,
                                          limit, first_wrong_[device])) +
              '\n';
    }
    return text;
  }

 private:
  double tolerance(std::size_t device) const {
    return tolerance_.value_or(outcomes_.front().is_f32 && outcomes_[device].is_f32 ? f32_tolerance : narrow_tolerance);
  }

  const std::vector<Outcome>& outcomes_;
  std::optional<double> tolerance_;
  std::vector<std::string> first_wrong_;
  std::size_t rows_ = 0;
  Table table_;
};

}  // namespace

void compare(const CompareOptions& options) {
  if (options.devices.size() < 2)
    throw Error("give two devices or more, as in -d CPU -d FPGA; the first is taken as right");
  const Core core;
  const Model model = read_model(core, options.model);
  const std::vector<Tensor> inputs = load_inputs(options.inputs, model);
  const auto run_all = [&](const Model& form, const std::vector<Outcome>& earlier) {
    std::vector<Outcome> outcomes;
    for (const std::string& device : options.devices) {
      CompileFlags flags = options.compile;
      if (outcomes.empty()) flags.precision = Precision::f32;
      if (!earlier.empty()) flags.rest.image = earlier[outcomes.size()].image;
      if (!is_hetero(device)) flags.rest.affinity.clear();
      outcomes.push_back(run_on(core, form, flags.job(options.model, device), inputs));
    }
    return outcomes;
  };

  const std::vector<Outcome> whole = run_all(model, {});
  const std::vector<Value> probes = find_probes(model.graph(), whole, options.all_layers);
  const std::vector<Outcome> probed = run_all(with_probes(model, probes), whole);
  ErrorTable layers({"layer", "op"}, probed, options.tolerance);
  std::set<std::size_t> probe_ids;
  for (const Value probe : probes) probe_ids.insert(probe.id());
  for (const Value probe : probes) {
    const auto [names, op] = stretch_to(probe, probe_ids);
    const std::string last = names.size() > 1 ? " to " + names.back() : "";
    layers.add({names.front() + last, op}, fmt::format("'{}' ({}){}", names.front(), op, last));
  }
  ErrorTable outputs({"output"}, whole, options.tolerance);
  for (const Port& port : model.outputs()) outputs.add({port.name()}, fmt::format("'{}'", port.name()));
  print(fmt::format("Relative L2 errors against {}:\n\n{}\n{}", whole.front().name, layers.text("layer"),
                    outputs.text("output")));
}

}  // namespace tercet::apps
