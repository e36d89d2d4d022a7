#pragma once

#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>

#include "tercet/plugin/tensor_info.hpp"

namespace tercet::keras {

/// A place in a model's JSON description, or nothing. Tuples and arrays, which Keras wraps, are plain lists here.
/// Each getter throws, naming the key, if the value is of another kind.
class Config {
 public:
  Config() = default;
  /// Throws if the text is no JSON, or is nested past a limit.
  static Config parse(std::string_view text);

  /// False for what is absent or null.
  explicit operator bool() const;
  bool is_present() const { return json_ != nullptr; }
  bool is_list() const;
  bool is_object() const;
  bool is_text() const;
  bool is_number() const;
  bool is_integer() const;
  bool is_flag() const;
  bool is(std::string_view expected) const { return is_text() && text() == expected; }

  /// Nothing unless this is an object that has the key.
  Config operator[](std::string_view key) const;
  /// Nothing unless this is a list that long.
  Config item(std::size_t index) const;
  /// A list's items, or an object's values in the order of their keys. None for anything else.
  std::vector<Config> items() const;
  /// What an object calls this value, or the list that holds it.
  std::string_view key() const { return key_; }
  /// This, or `other` if this is absent or null.
  Config value_or(const Config& other) const { return *this ? *this : other; }

  bool flag(bool fallback = false) const;
  std::int64_t integer(std::optional<std::int64_t> fallback = {}) const;
  double real(std::optional<double> fallback = {}) const;
  std::string text(std::optional<std::string> fallback = {}) const;
  /// A list, or one number that stands for `count` of it. Empty for nothing.
  Ints integers(std::size_t count = 1) const;
  /// Null is an unknown size.
  PartialShape shape() const;
  /// A number, or nested lists of numbers.
  Tensor tensor(ElementType type) const;

 private:
  Config(std::shared_ptr<const nlohmann::json> json, std::string_view key);
  Config child(const nlohmann::json& value, std::string_view key) const { return {{json_, &value}, key}; }
  [[noreturn]] void fail_as_not(std::string_view kind) const;

  std::shared_ptr<const nlohmann::json> json_;
  std::string key_;
};

}  // namespace tercet::keras
