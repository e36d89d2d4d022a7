#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "tercet/element_type.hpp"

namespace tercet {

class Graph;

using Ints = std::vector<std::int64_t>;
using Reals = std::vector<double>;
/// A branch or a loop's body. Two are equal only if they are the same object.
using Body = std::shared_ptr<const Graph>;
using AttributeValue = std::variant<bool, std::int64_t, double, std::string, Ints, Reals, ElementType, Body>;

struct Attribute {
  /// A literal, or the name in an op's definition: the text is not copied.
  std::string_view name;
  AttributeValue value;

  bool operator==(const Attribute&) const = default;
};

/// The named constants of a node. A node of a graph has all of its op's, in the op's order.
class Attributes {
 public:
  Attributes() = default;
  Attributes(std::initializer_list<Attribute> attributes) : items_(attributes) {}

  /// Each getter throws if the attribute is absent or of another kind.
  bool flag(std::string_view name) const;
  std::int64_t integer(std::string_view name) const;
  double real(std::string_view name) const;
  const std::string& text(std::string_view name) const;
  const Ints& integers(std::string_view name) const;
  const Reals& reals(std::string_view name) const;
  ElementType type(std::string_view name) const;
  const Body& body(std::string_view name) const;

  /// Null if absent.
  const AttributeValue* find(std::string_view name) const;
  void set(std::string_view name, AttributeValue value);

  auto begin() const { return items_.begin(); }
  auto end() const { return items_.end(); }
  bool operator==(const Attributes&) const = default;

 private:
  std::vector<Attribute> items_;
};

/// The value as the IR writes it, in any locale: "true", "1,1", "1e-05", "f32".
std::string to_string(const AttributeValue& value);

}  // namespace tercet
