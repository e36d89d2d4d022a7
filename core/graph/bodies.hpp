#pragma once

#include "tercet/plugin/control_flow.hpp"

// What core needs to know of nodes that have bodies.
namespace tercet {

inline bool has_bodies(const Op& op) { return &op == &ops::If || &op == &ops::Loop; }

/// A body of a node, and where the node's inputs enter it.
struct BodyUse {
  std::string_view attribute;
  Body body;
  /// The node's input `first_operand + i` goes to the body's input `first_input + i`, up to the body's last.
  std::size_t first_operand;
  std::size_t first_input;

  std::size_t operand_count() const { return body->inputs().size() - first_input; }
};
/// None for most ops. An If has its then_body first.
std::vector<BodyUse> bodies_of(const Op& op, const Attributes& attributes);
inline std::vector<BodyUse> bodies_of(const Node& node) { return bodies_of(*node.op, node.attributes); }

/// The sizes on which both agree. They have one rank.
PartialShape common_shape(const PartialShape& a, const PartialShape& b);
/// Whether the two are known alike, as `==` does not tell.
bool same_shape(const PartialShape& a, const PartialShape& b);
/// The only element of a tensor, as a truth value.
bool is_true(const Tensor& condition);

/// Adds a node whose bodies, if it has any, are first reshaped to its inputs. A branch that cannot take them gets
/// unknown sizes, so that it fails only the requests that choose it.
const Node& add_fitted(Graph& graph, const Op& op, std::vector<Value> inputs, Attributes attributes, Layers layers);

/// Copies the nodes of `body` with `inputs` in the place of its own, and gives its outputs. An input that
/// nothing reads may be null.
std::vector<Value> inline_body(Graph& graph, const Graph& body, std::span<const Value> inputs);

}  // namespace tercet
