#include "core/cache/snapshot.hpp"

#include "tercet/plugin/fail.hpp"
#include "tercet/plugin/ops.hpp"

namespace tercet::cache {
namespace {

constexpr int max_depth = 256;

void write_type(RecordWriter& out, ElementType type) { out.number(static_cast<std::int64_t>(type)); }
ElementType read_type(RecordReader& in) {
  return static_cast<ElementType>(in.below(static_cast<std::size_t>(f64) + 1));
}

std::vector<std::string> read_names(RecordReader& in) {
  std::vector<std::string> names = in.texts();
  if (names.empty()) fail("the file is damaged: a port has no name");
  return names;
}

struct SnapshotWriter {
  RecordWriter& out;
  const std::function<std::int64_t(const Tensor&)>& place;

  void operator()(bool flag) const { out.number(flag ? 1 : 0); }
  void operator()(std::int64_t integer) const { out.number(integer); }
  void operator()(double real) const { out.real(real); }
  void operator()(const std::string& text) const { out.text(text); }
  void operator()(ElementType type) const { write_type(out, type); }
  template <class Item>
  void operator()(const std::vector<Item>& items) const {
    out.number(std::ssize(items));
    for (const Item item : items) (*this)(item);
  }
  void operator()(const Body& body) const { write(*body); }

  void write(const Graph& graph) const {
    out.number(std::ssize(graph.nodes()));
    auto input = graph.inputs().begin();
    for (const Node* node : graph.nodes()) {
      out.text(node->op->name);
      out.texts(node->is(ops::Parameter) ? input++->names : node->layers);
      if (node->is(ops::Parameter) || node->is(ops::Constant)) {
        write_type(out, node->output().type());
        write_shape(out, node->output().shape());
        if (node->is(ops::Constant)) out.number(place(node->output().known()));
        continue;
      }
      out.number(std::ssize(node->inputs));
      for (const Value value : node->inputs) out.number(value.id());
      for (const AttributeDefinition& definition : node->op->attributes) {
        std::visit(*this, *node->attributes.find(definition.name));
      }
    }
    out.number(std::ssize(graph.outputs()));
    for (const GraphPort& output : graph.outputs()) {
      out.texts(output.names);
      out.number(output.value.id());
    }
  }
};

/// Each call operator reads an attribute of its argument's kind.
struct SnapshotReader {
  RecordReader& in;
  const std::function<Tensor(std::int64_t, ElementType, Shape)>& fetch;
  int depth = 0;

  void operator()(bool& flag) const { flag = in.number() != 0; }
  void operator()(std::int64_t& integer) const { integer = in.number(); }
  void operator()(double& real) const { real = in.real(); }
  void operator()(std::string& text) const { text = in.text(); }
  void operator()(ElementType& type) const { type = read_type(in); }
  template <class Item>
  void operator()(std::vector<Item>& items) const {
    items.resize(in.count());
    for (Item& item : items) (*this)(item);
  }
  void operator()(Body& body) const {
    if (depth == max_depth) fail("the file is damaged: its graphs nest over {} deep", max_depth);
    body = std::make_shared<const Graph>(SnapshotReader{in, fetch, depth + 1}.read());
  }

  const Node& read_node(Graph& graph, const std::vector<Value>& values) const {
    const std::string_view name = in.text();
    const Op* const op = find_op(name);
    if (op == nullptr) fail("the op '{}' is unknown", name);
    std::vector<std::string> names = read_names(in);
    if (op == &ops::Parameter || op == &ops::Constant) {
      const TensorInfo info{read_type(in), read_shape(in)};
      if (op == &ops::Parameter) return *graph.add_input(std::move(names), info).node;
      // A file's booleans may be any byte.
      const Tensor stored = fetch(in.number(), info.type == boolean ? u8 : info.type, to_shape(info.shape));
      return *graph.add_constant(stored.converted(info.type), std::move(names)).node;
    }
    std::vector<Value> inputs(in.count());
    for (Value& input : inputs) input = values[in.below(values.size())];
    Attributes attributes;
    for (const AttributeDefinition& definition : op->attributes) {
      AttributeValue value = definition.initial;
      std::visit(*this, value);
      attributes.set(definition.name, std::move(value));
    }
    return graph.add(*op, std::move(inputs), attributes, std::move(names));
  }

  Graph read() const {
    Graph graph;
    std::vector<Value> values;
    for (std::size_t count = in.count(); count > 0; --count) {
      const Node& node = read_node(graph, values);
      for (std::size_t port = 0; port < node.outputs.size(); ++port) values.push_back(node.output(port));
    }
    for (std::size_t count = in.count(); count > 0; --count) {
      std::vector<std::string> names = read_names(in);
      graph.add_output(std::move(names), values[in.below(values.size())]);
    }
    return graph;
  }
};

}  // namespace

void write_snapshot(RecordWriter& out, const Graph& graph, const std::function<std::int64_t(const Tensor&)>& place) {
  SnapshotWriter{out, place}.write(graph);
}

Graph read_snapshot(RecordReader& in, const std::function<Tensor(std::int64_t, ElementType, Shape)>& fetch) {
  return SnapshotReader{in, fetch}.read();
}

void write_shape(RecordWriter& out, const PartialShape& shape) {
  out.number(std::ssize(shape));
  for (const Dim size : shape) out.number(size.value_or(-1));
}

PartialShape read_shape(RecordReader& in) {
  PartialShape shape(in.below(max_rank + 1));
  for (Dim& size : shape) {
    if (const std::int64_t value = in.number(); value >= 0) size = value;
  }
  check_limits(shape);
  return shape;
}

}  // namespace tercet::cache
