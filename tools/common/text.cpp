#include "tools/common/text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "tercet/error.hpp"

namespace tercet::apps {
namespace {

template <class Number>
bool parse_number(std::string_view text, Number& number) {
  text = trimmed(text);
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size();
}

}  // namespace

std::string_view as_text(const Tensor& bytes) {
  return {reinterpret_cast<const char*>(bytes.bytes().data()), bytes.bytes().size()};
}

std::string extension_of(const std::filesystem::path& path) { return lower_case(path.extension().native()); }

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> pieces(1);
  for (const char letter : text) {
    if (letter == separator) {
      pieces.emplace_back();
    } else {
      pieces.back() += letter;
    }
  }
  return pieces;
}

std::string join(const std::vector<std::string>& items, std::string_view separator) {
  return fmt::to_string(fmt::join(items, separator));
}

std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (std::size_t found = text.find(from); found != std::string_view::npos; found = text.find(from)) {
    result.append(text.substr(0, found)).append(to);
    text.remove_prefix(found + from.size());
  }
  return result.append(text);
}

int parse_integer(std::string_view text, int min, int max) {
  int number = 0;
  if (!parse_number(text, number) || number < min || number > max) {
    throw Error(fmt::format("'{}' is not a whole number from {} to {}", text, min, max));
  }
  return number;
}

double parse_real(std::string_view text) {
  double number = 0;
  if (!parse_number(text, number) || !std::isfinite(number)) throw Error(fmt::format("'{}' is not a number", text));
  return number;
}

std::string format_milliseconds(double milliseconds) {
  const int decimals = milliseconds > 0 ? 3 - static_cast<int>(std::floor(std::log10(milliseconds))) : 3;
  return fmt::format("{:.{}f}", milliseconds, std::clamp(decimals, 3, 6));
}

std::string format_count(std::int64_t count) { return fmt::format("{}", fmt::group_digits(count)); }

}  // namespace tercet::apps
