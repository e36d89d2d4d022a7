#pragma once

#include <map>
#include <optional>
#include <tuple>

#include "tercet/plugin/graph.hpp"

namespace tercet::passes {

/// A number, or a symbol for a size that is unknown until a request runs. Equal terms are equal in every request.
using Term = std::int64_t;
using Terms = std::vector<Term>;

inline constexpr Term symbols_end = -(Term{1} << 62);
constexpr bool is_symbol(Term term) { return term < symbols_end; }

/// Which unknown sizes of a graph are the same, and which of them its shape arithmetic holds.
class SizeFacts {
 public:
  /// To be called for each node, in order.
  void learn(const Node& node);

  Terms sizes(Value value) const;
  /// The elements of a short list of integers or booleans, if each is a number or a size.
  std::optional<Terms> elements(Value value) const;

 private:
  /// A range of `terms_`. Lists of their own would lie between the graph's nodes, and leave holes in memory.
  struct Stored {
    std::size_t first = 0;
    std::size_t count = 0;
  };
  struct Facts {
    /// Empty for a static shape.
    Stored sizes;
    /// Empty for a known value.
    Stored elements;
  };

  Stored store(const Terms& terms);
  Terms load(Stored stored) const;
  Terms derive_sizes(const Node& node);
  Terms reshaped_sizes(const Node& node) const;
  Terms product_sizes(const Node& node);
  Terms broadcast(Terms a, Terms b);
  Terms derive_elements(const Node& node);
  Terms moved_elements(const Node& node, std::size_t first_data, std::size_t data_end) const;
  Terms combined_elements(const Node& node);
  /// The symbol for the result of a commutative op.
  Term symbol_for(const Op& op, Term a, Term b);

  std::vector<Facts> facts_;
  Terms terms_;
  Term last_symbol_ = symbols_end;
  std::map<std::tuple<std::string_view, Term, Term>, Term> results_;
};

}  // namespace tercet::passes
