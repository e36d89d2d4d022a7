#pragma once

#include <optional>

#include "plugins/gpu/expressions.hpp"
#include "plugins/gpu/source.hpp"
#include "tercet/plugin/graph.hpp"

// Elementwise ops, as code that a kernel runs on its results before it stores them.
namespace tercet::gpu {

/// `Value::id` in the compiled graph.
using ValueId = std::size_t;

struct Link {
  struct Operand {
    ElementType type;
    ValueId value;
  };

  /// OpenCL C for one element. `$0` is the chain, `$1` and `$2` are the operands, and `$L` and `$H` the two numbers.
  std::string expression;
  ElementType type = f32;
  std::vector<Operand> operands{};
  float low = 0;
  float high = 0;
  /// False for one that is only there to share a program with other layers.
  bool used = true;
};

/// The node as a link whose chain comes in by input `place`; none if it cannot be one.
std::optional<Link> as_link(const Node& node, std::size_t place);

struct Chain {
  /// Of what it starts from.
  ElementType type = f32;
  std::vector<Link> links{};

  /// Most chains are some of: scale, bias, residual, clamp. They all become that one, so as to share their programs.
  void standardise();
  /// Gives the source its `finish`, and VALUE, VALUE4 and LOAD_VALUE for the type that the chain starts from.
  Source appended_to(Source source) const;
};

}  // namespace tercet::gpu
