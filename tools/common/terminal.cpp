#include "tools/common/terminal.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <system_error>

#include "tercet/error.hpp"
#include "tools/common/text.hpp"

namespace tercet::apps {
namespace {

/// One very long name must not pad every other row.
constexpr std::size_t max_padded_width = 100;

/// The terminal's columns that the text fills, from how much fmt would pad it.
std::size_t display_width(std::string_view text) {
  const std::size_t field = 2 * text.size();
  return field + text.size() - fmt::formatted_size("{:{}}", text, field);
}

}  // namespace

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw Error("cannot write to standard output: " + std::generic_category().message(errno));
  }
}

void print_line(std::string_view text) { print(printable(text) + '\n'); }

std::string printable(std::string_view text) {
  // fmt gives a string literal. Its quotes go, and so does the escaping of quotes and backslashes.
  const std::string literal = fmt::format("{:?}", text);
  std::string result;
  for (std::size_t index = 1; index + 1 < literal.size(); ++index) {
    if (literal[index] == '\\' && (literal[index + 1] == '\\' || literal[index + 1] == '"')) ++index;
    result += literal[index];
  }
  return result;
}

std::string markup_text(std::string_view text) {
  std::string result = replace_all(printable(text), "&", "&amp;");
  return replace_all(replace_all(replace_all(result, "<", "&lt;"), ">", "&gt;"), "\"", "&quot;");
}

Table::Table(const std::vector<std::string>& headings) : rows_(1) {
  for (const std::string& heading : headings) {
    to_the_right_.push_back(heading.starts_with('>'));
    rows_.front().push_back(heading.substr(to_the_right_.back() ? 1 : 0));
  }
}

void Table::add(std::vector<std::string> cells) {
  cells.resize(to_the_right_.size());
  for (std::string& cell : cells) cell = printable(cell);
  rows_.push_back(std::move(cells));
}

std::string Table::text(std::string_view prefix) const {
  std::vector<std::size_t> widths(to_the_right_.size());
  for (const auto& row : rows_) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      widths[column] = std::clamp(display_width(row[column]), widths[column], max_padded_width);
    }
  }
  std::string text;
  for (const auto& row : rows_) {
    std::string line(prefix);
    for (std::size_t column = 0; column < row.size(); ++column) {
      line += to_the_right_[column] ? fmt::format("{:>{}}  ", row[column], widths[column])
                                    : fmt::format("{:<{}}  ", row[column], widths[column]);
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  }
  return text;
}

Table port_table(const std::vector<Port>& inputs, const std::vector<Port>& outputs) {
  Table table({"port", "name", "type", "shape"});
  const auto add = [&table](const char* kind, const Port& port) {
    table.add({kind, join(port.names, ", "), std::string(to_string(port.type)), to_string(port.shape)});
  };
  for (const Port& port : inputs) add("input", port);
  for (const Port& port : outputs) add("output", port);
  return table;
}

}  // namespace tercet::apps
