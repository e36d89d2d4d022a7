#include "tercet/model.hpp"

#include "core/graph/ports.hpp"
#include "core/ir/ir.hpp"
#include "core/passes/bodies.hpp"
#include "core/passes/passes.hpp"
#include "tercet/plugin/fail.hpp"

namespace tercet {

Model::Model(Graph graph, std::string source)
    : graph_(std::make_shared<const Graph>(std::move(graph))),
      source_(std::move(source)),
      inputs_(ports_of(graph_->inputs())),
      outputs_(ports_of(graph_->outputs())) {
  if (outputs_.empty()) fail("{}: the model has no outputs", source_);
}

void Model::reshape(const InputShapes& shapes) {
  try {
    *this = Model(reshape_inputs(*graph_, shapes), source_);
  } catch (...) {
    rethrow_with_context(source_);
  }
}

void Model::set_batch(Dim batch) {
  InputShapes shapes;
  for (const Port& input : inputs_) {
    if (!input.shape.empty()) (shapes[input.name()] = input.shape).front() = batch;
  }
  reshape(shapes);
}

void Model::save(const std::filesystem::path& xml_path, const SaveOptions& options) const {
  Graph graph;
  try {
    graph = passes::apply_everywhere(optimize(*graph_), lower_for_ir);
    if (options.compress_to_fp16) graph = passes::apply_everywhere(graph, compress_to_f16);
  } catch (...) {
    rethrow_with_context(source_);
  }
  write_ir(graph, xml_path, options.progress);
}

}  // namespace tercet
