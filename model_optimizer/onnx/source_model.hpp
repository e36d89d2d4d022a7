#pragma once

#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "tercet/plugin/attributes.hpp"
#include "tercet/tensor.hpp"

// An ONNX file as plain data, so that only the parser needs protobuf's headers.
namespace tercet::onnx {

/// A tensor whose elements have not yet been checked or read.
struct StoredTensor {
  std::string name;
  /// ONNX's number for the element type.
  std::int64_t type = 0;
  Shape shape;
  /// The bytes of the elements, unless the tensor is external or sparse.
  Tensor bytes;
  bool sparse = false;
  bool external = false;
  /// Where an external tensor is, as the file spells it. Offset and length may be empty.
  std::string location, offset, length;
};

struct SourceGraph;

struct SourceAttribute {
  std::string name;
  /// In a function: the attribute of the call that gives the value.
  std::string reference;
  /// `monostate` stands for the kinds that no supported op has.
  std::variant<std::monostate, std::int64_t, double, std::string, Ints, Reals, std::vector<std::string>, StoredTensor,
               std::shared_ptr<const SourceGraph>>
      value;
};

struct SourceNode {
  /// Its first output's if the file gives none.
  std::string name;
  /// The op or function: "Conv" in the default domain, else such as "com.microsoft.Gelu" or "local.Block:overload".
  std::string op;
  /// An empty name stands for an optional one that is left out.
  std::vector<std::string> inputs, outputs;
  /// The outer tensors that its subgraphs read.
  std::vector<std::string> captures;
  std::vector<SourceAttribute> attributes;
};

struct SourceInput {
  std::string name;
  bool is_tensor = true;
  std::int64_t type = 0;
  std::optional<PartialShape> shape;
};

struct SourceGraph {
  std::vector<SourceInput> inputs;
  std::vector<StoredTensor> initializers;
  std::vector<SourceNode> nodes;
  std::vector<std::string> outputs;
};

struct SourceFunction {
  SourceGraph body;
  std::vector<SourceAttribute> defaults;
  /// Of the default domain, if it names one.
  std::optional<std::int64_t> opset;
};

struct SourceModel {
  SourceGraph graph;
  /// ONNX's numbers for the element types that the file declares for inner tensors of the graph.
  std::vector<std::pair<std::string, std::int64_t>> inner_types;
  /// By the `op` of the nodes that call them.
  std::map<std::string, SourceFunction> functions;
  /// Of the default domain, if it names one.
  std::optional<std::int64_t> opset;
};

/// The initializers' bytes are regions of `file`. Throws if it is no whole ONNX model.
SourceModel parse_model(const Tensor& file);

}  // namespace tercet::onnx
