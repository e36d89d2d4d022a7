#pragma once

#include <algorithm>
#include <initializer_list>
#include <span>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

// The tables in which importers look up a format's names. Several names in one text have single spaces between them.
namespace tercet {

inline std::vector<std::string_view> words_of(std::string_view text) {
  std::vector<std::string_view> words;
  while (!text.empty()) {
    words.push_back(text.substr(0, text.find(' ')));
    text.remove_prefix(std::min(words.back().size() + 1, text.size()));
  }
  return words;
}

inline bool is_among(std::string_view word, std::string_view words) {
  return std::ranges::count(words_of(words), word) > 0;
}

/// What a table pairs with the name; null or empty if it lacks the name.
template <class T, std::size_t count>
T look_up(const std::pair<std::string_view, T> (&table)[count], std::string_view name) {
  for (const auto& [known, value] : table) {
    if (known == name) return value;
  }
  return {};
}

/// Finds the entries of several tables by their `names`.
template <class Entry>
class NameIndex {
 public:
  NameIndex(std::initializer_list<std::span<const Entry>> tables) {
    for (const std::span<const Entry> table : tables) {
      for (const Entry& entry : table) {
        for (const std::string_view name : words_of(entry.names)) entries_.emplace(name, &entry);
      }
    }
  }

  /// Null if there is none.
  const Entry* find(std::string_view name) const {
    const auto found = entries_.find(name);
    return found == entries_.end() ? nullptr : found->second;
  }

 private:
  std::unordered_map<std::string_view, const Entry*> entries_;
};

}  // namespace tercet
