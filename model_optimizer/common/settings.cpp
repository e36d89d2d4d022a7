#include "model_optimizer/common/settings.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "tercet/plugin/budget.hpp"
#include "tercet/plugin/fail.hpp"
#include "tercet/plugin/text.hpp"

namespace tercet {

double parse_real(std::string_view text, std::string_view what) {
  std::string_view digits = trimmed(text);
  if (digits.starts_with('+')) digits.remove_prefix(1);
  double number = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
  // Protobuf allows "0.5f", and Python 2 wrote "3L".
  const std::string_view suffix(end, digits.end());
  if (error != std::errc() || !(suffix.empty() || suffix == "f" || suffix == "F" || suffix == "L")) {
    fail("{} is '{}', but must be a number", what, text);
  }
  return number;
}

std::int64_t parse_integer(std::string_view text, std::string_view what) {
  const double number = parse_real(text, what);
  if (number != std::trunc(number) || std::abs(number) > INT32_MAX) {
    fail("{} is '{}', but must be an integer of 32 bits", what, text);
  }
  return static_cast<std::int64_t>(number);
}

void Settings::add(std::string key, std::string text) {
  spend(Resource::bytes, key.size());
  entries_.push_back({std::move(key), std::move(text)});
}

void Settings::add(std::string key, Settings group) {
  spend(Resource::bytes, key.size());
  entries_.push_back({std::move(key), {}, std::make_shared<const Settings>(std::move(group))});
}

bool Settings::has(std::string_view key) const {
  return std::ranges::find(entries_, key, &Entry::key) != entries_.end();
}

std::string Settings::text(std::string_view key, std::optional<std::string> fallback) const {
  const std::vector<std::string> given = texts(key);
  if (given.empty() && !fallback) fail("{} is missing", key);
  if (given.empty()) return *fallback;
  if (std::ranges::count(given, given.front()) != std::ssize(given)) fail("{} is given twice", key);
  return given.front();
}

bool Settings::flag(std::string_view key, bool fallback) const {
  if (!has(key)) return fallback;
  const std::string word = lower_case(text(key));
  if (word == "true" || word == "t" || word == "1") return true;
  if (word == "false" || word == "f" || word == "0") return false;
  fail("{} is '{}', but must be true or false, 1 or 0", key, text(key));
}

std::int64_t Settings::integer(std::string_view key, std::optional<std::int64_t> fallback) const {
  return fallback && !has(key) ? *fallback : parse_integer(text(key), key);
}

std::int64_t Settings::count(std::string_view key, std::optional<std::int64_t> fallback) const {
  const std::int64_t number = integer(key, fallback);
  if (number < 1) fail("{} is {}, but must be at least 1", key, number);
  return number;
}

double Settings::real(std::string_view key, std::optional<double> fallback) const {
  return fallback && !has(key) ? *fallback : parse_real(text(key), key);
}

std::size_t Settings::choice(std::string_view key, std::initializer_list<std::string_view> choices) const {
  const std::string given = text(key, "0");
  for (std::size_t place = 0; place < choices.size(); ++place) {
    if (lower_case(given) == lower_case(choices.begin()[place]) || given == std::to_string(place)) return place;
  }
  fail("{} '{}' is not supported", key, given);
}

std::vector<std::string> Settings::texts(std::string_view key) const {
  std::vector<std::string> found;
  for (const Entry& entry : entries_) {
    if (entry.key != key) continue;
    if (entry.group) fail("{} must be a value, but has braces", key);
    entry.is_read = true;
    found.push_back(entry.text);
  }
  return found;
}

std::vector<std::string> Settings::items(std::string_view key) const {
  std::vector<std::string> found;
  for (const std::string& given : texts(key)) {
    std::string_view list = trimmed(given);
    if (list.size() >= 2 && (list.front() == '(' || list.front() == '[')) list = list.substr(1, list.size() - 2);
    for (const std::string_view item : split_list(list)) {
      if (!item.empty()) found.emplace_back(item);
    }
  }
  return found;
}

Ints Settings::integers(std::string_view key, Ints fallback) const {
  Ints numbers;
  for (const std::string& item : items(key)) numbers.push_back(parse_integer(item, key));
  return numbers.empty() ? std::move(fallback) : numbers;
}

Reals Settings::reals(std::string_view key, Reals fallback) const {
  Reals numbers;
  for (const std::string& item : items(key)) numbers.push_back(parse_real(item, key));
  return numbers.empty() ? std::move(fallback) : numbers;
}

const Settings& Settings::group(std::string_view key) const {
  static const Settings none;
  const std::vector<const Settings*> given = groups(key);
  if (given.size() > 1) fail("{} is given twice", key);
  return given.empty() ? none : *given.front();
}

std::vector<const Settings*> Settings::groups(std::string_view key) const {
  std::vector<const Settings*> found;
  for (const Entry& entry : entries_) {
    if (entry.key != key) continue;
    if (!entry.group) fail("{} must have braces, but is '{}'", key, entry.text);
    entry.is_read = true;
    found.push_back(entry.group.get());
  }
  return found;
}

void Settings::refuse_unread(std::span<const std::string_view> harmless) const {
  for (const Entry& entry : entries_) {
    if (std::ranges::find(harmless, entry.key) != harmless.end()) continue;
    if (entry.group) {
      entry.group->refuse_unread(harmless);
    } else if (!entry.is_read) {
      fail("its parameter '{}' is not supported", entry.key);
    }
  }
}

}  // namespace tercet
