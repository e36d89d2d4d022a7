#include "tercet/plugin/importer.hpp"

#include <algorithm>

#include "model_optimizer/kaldi/translator.hpp"
#include "tercet/plugin/fail.hpp"

namespace tercet::kaldi {
namespace {

/// An output that is no node: "output" less the logarithms of the model's priors, as a decoder takes it.
constexpr const char* likelihoods_name = "log-likelihoods";

Value without_priors(Graph& graph, const ModelFile& file, Value scores) {
  const Fields appendix(file.appendix, file.is_binary);
  if (!appendix.has("<Priors>") || appendix.vector("<Priors>").size() == 0) return scores;
  const LayerBuilder build(graph, {likelihoods_name});
  return build.subtract(scores, build(ops::Log, {build.constant(appendix.vector("<Priors>"))}));
}

Graph read_model(const ModelSource& source, const ReadOptions& options) {
  if (options.frame_subsampling < 1) fail("the frame subsampling factor must be at least 1");
  const ModelFile file = parse_model_file(source.model);
  std::vector<std::string> nodes = options.outputs;
  std::ranges::replace(nodes, std::string(likelihoods_name), "output");
  const Nnet nnet = read_nnet(file, nodes);

  Graph graph;
  const Translator translator(nnet, options.frame_subsampling, graph);
  for (const std::size_t node : nnet.outputs) {
    const std::string& name = nnet.nodes[node].name;
    const auto is_asked = [&](const std::string& output) { return std::ranges::count(options.outputs, output) > 0; };
    const Value value = translator.output(node);
    if (options.outputs.empty() || is_asked(name)) graph.add_output({name}, value);
    if (name == "output" && is_asked(likelihoods_name))
      graph.add_output({likelihoods_name}, without_priors(graph, file, value));
  }
  return graph;
}

}  // namespace
}  // namespace tercet::kaldi

TERCET_MODULE_EXPORT const tercet::ImporterModule tercet_importer{.read = tercet::kaldi::read_model};
