#include "tercet/plugin/attributes.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "tercet/plugin/fail.hpp"

namespace tercet {
namespace {

template <class T>
const T& get(const Attributes& attributes, std::string_view name) {
  const T* value = std::get_if<T>(attributes.find(name));
  if (value == nullptr) fail("attribute '{}' is missing or of another kind", name);
  return *value;
}

}  // namespace

bool Attributes::flag(std::string_view name) const { return get<bool>(*this, name); }
std::int64_t Attributes::integer(std::string_view name) const { return get<std::int64_t>(*this, name); }
double Attributes::real(std::string_view name) const { return get<double>(*this, name); }
const std::string& Attributes::text(std::string_view name) const { return get<std::string>(*this, name); }
const Ints& Attributes::integers(std::string_view name) const { return get<Ints>(*this, name); }
const Reals& Attributes::reals(std::string_view name) const { return get<Reals>(*this, name); }
ElementType Attributes::type(std::string_view name) const { return get<ElementType>(*this, name); }
const Body& Attributes::body(std::string_view name) const { return get<Body>(*this, name); }

const AttributeValue* Attributes::find(std::string_view name) const {
  const auto found = std::ranges::find(items_, name, &Attribute::name);
  return found == items_.end() ? nullptr : &found->value;
}

void Attributes::set(std::string_view name, AttributeValue value) {
  const auto found = std::ranges::find(items_, name, &Attribute::name);
  if (found == items_.end()) {
    items_.push_back({name, std::move(value)});
  } else {
    found->value = std::move(value);
  }
}

std::string to_string(const AttributeValue& value) {
  return std::visit(
      []<class T>(const T& item) {
        if constexpr (std::is_same_v<T, ElementType>) {
          return std::string(to_string(item));
        } else if constexpr (std::is_same_v<T, Ints> || std::is_same_v<T, Reals>) {
          return fmt::format("{}", fmt::join(item, ","));
        } else if constexpr (std::is_same_v<T, Body>) {
          return std::string("a graph");
        } else {
          return fmt::format("{}", item);
        }
      },
      value);
}

}  // namespace tercet
