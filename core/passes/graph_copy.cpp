#include "core/passes/graph_copy.hpp"

#include "tercet/plugin/builder.hpp"
#include "tercet/plugin/ops.hpp"

namespace tercet::passes {

std::vector<Value> GraphCopy::inputs_of(const Node& original) const {
  std::vector<Value> inputs = original.inputs;
  for (Value& input : inputs) input = image(input);
  return inputs;
}

void GraphCopy::bind(Value original, Value image) {
  images_[original.id()] = image;
  for (const std::string& name : source_->names(original)) graph_.add_name(image, name);
}

void GraphCopy::bind(const Node& original, const Node& image) {
  for (std::size_t port = 0; port < original.outputs.size(); ++port) bind(original.output(port), image.output(port));
}

Value GraphCopy::add_input(const Node& original, const PartialShape& shape) {
  return graph_.add_input(source_->inputs()[graph_.inputs().size()].names, {original.output().type(), shape});
}

const Node& GraphCopy::copy(const Node& original) {
  const Node& image = original.is(ops::Parameter) ? *add_input(original, original.output().shape()).node
                                                  : graph_.add_copy(original, inputs_of(original));
  bind(original, image);
  return image;
}

Graph GraphCopy::finish() {
  for (const GraphPort& output : source_->outputs()) {
    const Builder build(graph_, {output.value.node->name()});
    graph_.add_output(output.names, build.convert(image(output.value), output.value.type()));
  }
  return std::move(graph_);
}

}  // namespace tercet::passes
