#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tercet/port.hpp"

namespace tercet::apps {

/// Writes to standard output at once, and throws if that fails. Names from files go through `printable` first.
void print(std::string_view text);
/// Prints the text as `printable` gives it, and ends the line.
void print_line(std::string_view text);

/// The text with control characters and bytes that are not UTF-8 spelled as escapes, such as \x1b.
std::string printable(std::string_view text);

/// Printable text for HTML or SVG, between tags or in double quotes.
std::string markup_text(std::string_view text);

/// Aligned columns of printable text.
class Table {
 public:
  /// A heading that starts with '>' aligns its column to the right.
  explicit Table(const std::vector<std::string>& headings);

  void add(std::vector<std::string> cells);
  /// One line for the headings and one for each row, each after `prefix`.
  std::string text(std::string_view prefix = {}) const;

 private:
  std::vector<bool> to_the_right_;
  std::vector<std::vector<std::string>> rows_;
};

Table port_table(const std::vector<Port>& inputs, const std::vector<Port>& outputs);

}  // namespace tercet::apps
