#include "tercet/plugin/text.hpp"

#include <locale>
#include <ranges>

namespace tercet {

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  const std::size_t first = text.find_first_not_of(blanks);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(blanks) - first + 1);
}

std::vector<std::string_view> split_list(std::string_view text) {
  std::vector<std::string_view> items;
  for (const auto item : std::views::split(trimmed(text), ',')) items.push_back(trimmed({item.begin(), item.end()}));
  return items;
}

std::string lower_case(std::string_view text) {
  std::string result(text);
  for (char& letter : result) letter = std::tolower(letter, std::locale::classic());
  return result;
}

std::string upper_case(std::string_view text) {
  std::string result(text);
  for (char& letter : result) letter = std::toupper(letter, std::locale::classic());
  return result;
}

std::string quoted_list(const std::vector<std::string>& items) {
  std::string text;
  for (const std::string& item : items) text += (text.empty() ? "'" : ", '") + item + "'";
  return text;
}

}  // namespace tercet
