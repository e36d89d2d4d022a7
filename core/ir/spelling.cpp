#include "core/ir/spelling.hpp"

#include <algorithm>
#include <charconv>

#include "tercet/plugin/fail.hpp"
#include "tercet/plugin/text.hpp"

namespace tercet::ir {
namespace {

template <class Number>
Number parse_number(std::string_view text, std::string_view what) {
  const std::string_view digits = trimmed(text);
  Number number{};
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
  if (error != std::errc() || end != digits.end()) {
    fail("{} is '{}', but must be {}", what, text, std::is_integral_v<Number> ? "an integer of 64 bits" : "a number");
  }
  return number;
}

template <class Number>
std::vector<Number> parse_numbers(std::string_view text, std::string_view what) {
  std::vector<Number> numbers;
  for (const std::string_view item : split_list(text)) numbers.push_back(parse_number<Number>(item, what));
  return numbers;
}

}  // namespace

std::int64_t parse_integer(std::string_view text, std::string_view what) {
  return parse_number<std::int64_t>(text, what);
}

AttributeValue parse_attribute(std::string_view text, const AttributeValue& like, std::string_view name) {
  if (std::holds_alternative<std::int64_t>(like)) return parse_integer(text, name);
  if (std::holds_alternative<double>(like)) return parse_number<double>(text, name);
  if (std::holds_alternative<Ints>(like)) return parse_numbers<std::int64_t>(text, name);
  if (std::holds_alternative<Reals>(like)) return parse_numbers<double>(text, name);
  std::string word = lower_case(trimmed(text));
  if (std::holds_alternative<std::string>(like)) return word;
  if (std::holds_alternative<bool>(like)) {
    if (word == "true" || word == "1") return true;
    if (word == "false" || word == "0") return false;
    fail("{} is '{}', but must be true or false", name, text);
  }
  const std::optional<ElementType> type = parse_type(word);
  if (!type) fail("{} is '{}', which is not a supported element type", name, text);
  return *type;
}

std::string precision_name(ElementType type) {
  if (type == boolean) return "BOOL";
  std::string name = upper_case(to_string(type));
  return name.starts_with('F') ? name.insert(1, "P") : name;
}

std::optional<ElementType> parse_type(std::string_view text) {
  std::string name = lower_case(trimmed(text));
  if (name.starts_with("fp")) name.erase(1, 1);
  return parse_element_type(name == "bool" ? "boolean" : name);
}

std::vector<std::string> split_names(std::string_view list) {
  std::vector<std::string> names(1);
  for (const char letter : list) {
    if (letter != ',') {
      names.back() += letter;
    } else if (names.back().ends_with('\\')) {
      names.back().back() = letter;
    } else {
      names.emplace_back();
    }
  }
  std::erase(names, "");
  return names;
}

std::string join_names(std::vector<std::string> names) {
  // A backslash at the end of any name but the last would escape the comma after it.
  const auto awkward = std::ranges::stable_partition(names, [](const auto& name) { return !name.ends_with('\\'); });
  if (awkward.size() > 1) fail("the IR cannot give one tensor the names {}", quoted_list(names));
  std::string list;
  for (const std::string& name : names) {
    if (!list.empty()) list += ',';
    for (const char letter : name) {
      if (letter == '\0') fail("the IR cannot hold the NUL in the tensor name that starts with '{}'", name.c_str());
      if (letter == ',') list += '\\';
      list += letter;
    }
  }
  return list;
}

}  // namespace tercet::ir
