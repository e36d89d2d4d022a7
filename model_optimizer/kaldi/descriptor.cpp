#include "model_optimizer/kaldi/descriptor.hpp"

#include <algorithm>

#include "model_optimizer/common/settings.hpp"
#include "tercet/plugin/fail.hpp"
#include "tercet/plugin/text.hpp"

namespace tercet::kaldi {
namespace {

using Parts = std::vector<Part>;
using Arguments = std::vector<std::string_view>;

constexpr int max_depth = 32;

/// Splits at the commas that are in no parentheses.
Arguments split_arguments(std::string_view text) {
  Arguments arguments;
  std::size_t start = 0;
  std::int64_t depth = 0;
  for (std::size_t place = 0; place <= text.size(); ++place) {
    if (place == text.size() || (text[place] == ',' && depth == 0)) {
      arguments.push_back(trimmed(text.substr(start, place - start)));
      start = place + 1;
    } else {
      depth += text[place] == '(' ? 1 : text[place] == ')' ? -1 : 0;
    }
  }
  return arguments;
}

template <class Change>
Parts with_each_term(Parts parts, const Change& change) {
  for (Part& part : parts) std::ranges::for_each(part.terms, change);
  return parts;
}

Parts if_defined(Parts parts) {
  for (const Part& part : parts) {
    if (part.terms.size() > 1 || part.constant != 0) fail("IfDefined or Failover around a Sum is not supported");
  }
  return with_each_term(std::move(parts), [](Summand& term) { term.is_optional = true; });
}

Parts sum(Parts parts, const Parts& others) {
  if (parts.size() != others.size()) fail("a Sum has Appends of {} and of {} parts", parts.size(), others.size());
  for (std::size_t index = 0; index < parts.size(); ++index) {
    const auto& [terms, constant, dim] = others[index];
    parts[index].terms.insert(parts[index].terms.end(), terms.begin(), terms.end());
    parts[index].constant += constant;
    parts[index].dim = std::max(parts[index].dim, dim);
  }
  return parts;
}

Parts parse(std::string_view text, int depth) {
  if (depth > max_depth) fail("its input nests past the limit of {}", max_depth);
  const std::size_t open = text.find('(');
  if (open == std::string_view::npos || !text.ends_with(')')) return {{{{std::string(text)}}}};
  const std::string_view kind = trimmed(text.substr(0, open));
  const Arguments arguments = split_arguments(text.substr(open + 1, text.size() - open - 2));
  const auto inner = [&](std::size_t index) { return parse(arguments[index], depth + 1); };
  const auto is = [&](std::string_view name, std::size_t count) { return kind == name && arguments.size() == count; };

  if (kind == "Append") {
    Parts parts;
    for (std::size_t index = 0; index < arguments.size(); ++index)
      std::ranges::move(inner(index), std::back_inserter(parts));
    return parts;
  }
  if (is("Offset", 2) || (is("Offset", 3) && arguments[2] == "0")) {
    return with_each_term(
        inner(0), [offset = parse_integer(arguments[1], "an offset")](Summand& term) { term.offset += offset; });
  }
  if (is("Scale", 2)) {
    const double factor = parse_real(arguments[0], "a scale");
    Parts parts = with_each_term(inner(1), [factor](Summand& term) { term.scale *= factor; });
    for (Part& part : parts) part.constant *= factor;
    return parts;
  }
  if (is("Sum", 2)) return sum(inner(0), inner(1));
  if (is("Const", 2))
    return {{{}, parse_real(arguments[0], "a constant"), parse_integer(arguments[1], "a constant's dimension")}};
  if (is("IfDefined", 1)) return if_defined(inner(0));
  if (is("Failover", 2) &&
      std::ranges::all_of(inner(1), [](const Part& part) { return part.terms.empty() && part.constant == 0; })) {
    return if_defined(inner(0));
  }
  if (is("Round", 2) || (is("ReplaceIndex", 3) && arguments[1] == "t")) {
    return with_each_term(inner(0), [](Summand& term) { term.fixes_time = true; });
  }
  fail("the descriptor {} is not supported", text.substr(0, 200));
}

}  // namespace

std::vector<Part> parse_descriptor(std::string_view text) { return parse(trimmed(text), 0); }

}  // namespace tercet::kaldi
