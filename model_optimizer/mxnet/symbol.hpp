#pragma once

#include "model_optimizer/common/settings.hpp"

namespace tercet::mxnet {

/// One output of a node.
struct Link {
  std::size_t node, port;
};

struct SymbolNode {
  /// No two nodes share one: a repeated name is followed by '#' and the node's number.
  std::string name;
  /// The name in the file, which weights go by.
  std::string stored_name;
  std::string op;
  /// Without those whose value is None.
  Settings attributes{};
  /// Each is an earlier node's.
  std::vector<Link> inputs{};

  /// An input of the model, or weights.
  bool is_variable() const { return op == "null"; }
};

struct Symbol {
  std::vector<SymbolNode> nodes;
  std::vector<Link> heads;
};

Symbol parse_symbol(std::string_view text);

}  // namespace tercet::mxnet
