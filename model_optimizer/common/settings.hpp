#pragma once

#include <optional>
#include <span>

#include "tercet/plugin/attributes.hpp"

namespace tercet {

/// A layer's parameters as a text format has them: keys with text, or with further settings. A key may repeat.
/// Getters throw, naming the key, if a value is missing with no fallback, is given twice, or is of another kind.
class Settings {
 public:
  void add(std::string key, std::string text);
  void add(std::string key, Settings group);

  bool has(std::string_view key) const;
  std::string text(std::string_view key, std::optional<std::string> fallback = {}) const;
  bool flag(std::string_view key, bool fallback = false) const;
  /// Of 32 bits, so that a few of them can be added and multiplied safely.
  std::int64_t integer(std::string_view key, std::optional<std::int64_t> fallback = {}) const;
  /// An integer of at least 1.
  std::int64_t count(std::string_view key, std::optional<std::int64_t> fallback = {}) const;
  double real(std::string_view key, std::optional<double> fallback = {}) const;
  /// The place of the value among `choices`, of which the first is the default. A number is a place too.
  std::size_t choice(std::string_view key, std::initializer_list<std::string_view> choices) const;

  /// Each time that the key is given.
  std::vector<std::string> texts(std::string_view key) const;
  /// The same, and each may be a list such as "1,2" or "(1, 2)".
  std::vector<std::string> items(std::string_view key) const;
  Ints integers(std::string_view key, Ints fallback = {}) const;
  Reals reals(std::string_view key, Reals fallback = {}) const;

  /// Empty settings if absent.
  const Settings& group(std::string_view key) const;
  std::vector<const Settings*> groups(std::string_view key) const;

  /// Throws on a key that no getter has asked for, here or in a group, unless it is `harmless`.
  void refuse_unread(std::span<const std::string_view> harmless) const;

 private:
  struct Entry {
    std::string key;
    std::string text;
    std::shared_ptr<const Settings> group;
    mutable bool is_read = false;
  };

  std::vector<Entry> entries_;
};

/// Throws, naming `what`, unless the text is one number.
double parse_real(std::string_view text, std::string_view what);
std::int64_t parse_integer(std::string_view text, std::string_view what);

}  // namespace tercet
