#include "model_optimizer/keras/config.hpp"

#include <nlohmann/json.hpp>

#include "model_optimizer/common/json_text.hpp"
#include "tercet/plugin/fail.hpp"

namespace tercet::keras {
namespace {

using Json = nlohmann::json;

const Json* member(const Json* object, std::string_view key) {
  if (object == nullptr) return nullptr;
  const auto found = object->find(key);
  return found == object->end() ? nullptr : &*found;
}

const Json* unwrapped(const Json* value) {
  const Json* const kind = member(value, "class_name");
  const std::string* const name = kind != nullptr ? kind->get_ptr<const std::string*>() : nullptr;
  if (name == nullptr || (*name != "__tuple__" && *name != "__numpy__" && *name != "__tensor__")) return value;
  const Json* const config = member(value, "config");
  for (const Json* content : {member(value, "items"), member(config, "value"), config}) {
    if (content != nullptr) return content;
  }
  return value;
}

/// Python writes Infinity and NaN, which JSON lacks. The first becomes a number that is infinite as f32, and the
/// second a text, which is refused only if it is read.
std::string as_strict_json(std::string_view text) {
  std::string strict;
  bool is_in_text = false;
  while (!text.empty()) {
    std::string_view word = text.substr(0, is_in_text && text[0] == '\\' ? 2 : 1);
    if (word == "\"") is_in_text = !is_in_text;
    for (const std::string_view special : {"Infinity", "NaN"}) {
      if (!is_in_text && text.starts_with(special)) word = special;
    }
    strict += word == "Infinity" ? "1e308" : word == "NaN" ? "\"NaN\"" : word;
    text.remove_prefix(word.size());
  }
  return strict;
}

void collect(const Config& value, std::span<const std::int64_t> shape, Reals& elements) {
  if (shape.empty()) {
    elements.push_back(value.is_flag() ? (value.flag() ? 1 : 0) : value.real());
    return;
  }
  const std::vector<Config> rows = value.items();
  if (std::ssize(rows) != shape[0]) fail("'{}' has rows of different lengths", value.key());
  for (const Config& row : rows) collect(row, shape.subspan(1), elements);
}

}  // namespace

Config::Config(std::shared_ptr<const Json> json, std::string_view key) : key_(key) {
  const Json* const content = unwrapped(json.get());
  json_ = {std::move(json), content};
}

Config Config::parse(std::string_view text) {
  check_json_limits(text);
  try {
    const auto document = std::make_shared<const Json>(Json::parse(as_strict_json(text), nullptr, true, true));
    return {document, "the description"};
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    fail("its description is no JSON: {}", message.substr(message.find("] ") + 2));
  }
}

Config::operator bool() const { return json_ != nullptr && !json_->is_null(); }
bool Config::is_list() const { return *this && json_->is_array(); }
bool Config::is_object() const { return *this && json_->is_object(); }
bool Config::is_text() const { return *this && json_->is_string(); }
bool Config::is_number() const { return *this && json_->is_number(); }
bool Config::is_integer() const { return *this && json_->is_number_integer(); }
bool Config::is_flag() const { return *this && json_->is_boolean(); }

Config Config::operator[](std::string_view key) const {
  const Json* const value = member(json_.get(), key);
  return value != nullptr ? child(*value, key) : Config(nullptr, key);
}

Config Config::item(std::size_t index) const {
  return is_list() && index < json_->size() ? child((*json_)[index], key_) : Config(nullptr, key_);
}

std::vector<Config> Config::items() const {
  std::vector<Config> all;
  if (!is_list() && !is_object()) return all;
  for (auto item = json_->begin(); item != json_->end(); ++item)
    all.push_back(child(*item, is_list() ? key_ : item.key()));
  return all;
}

void Config::fail_as_not(std::string_view kind) const {
  if (!*this) fail("'{}' is missing", key_);
  fail("'{}' must be {}, but is of type {}", key_, kind, json_->type_name());
}

bool Config::flag(bool fallback) const {
  if (!*this) return fallback;
  if (!is_flag() && !is_integer()) fail_as_not("true or false");
  return is_flag() ? json_->get<bool>() : integer() != 0;
}

std::int64_t Config::integer(std::optional<std::int64_t> fallback) const {
  if (!*this && fallback) return *fallback;
  if (!is_integer()) fail_as_not("an integer");
  const auto value = json_->get<std::int64_t>();
  if (value < INT32_MIN || value > INT32_MAX) fail("'{}' is {}, which is past the limit of 2^31", key_, value);
  return value;
}

double Config::real(std::optional<double> fallback) const {
  if (!*this && fallback) return *fallback;
  // Keras before 2.3 wrote some numbers as arrays.
  if ((*this)["type"].is("ndarray")) return (*this)["value"].real();
  if (!is_number()) fail_as_not("a number");
  return json_->get<double>();
}

std::string Config::text(std::optional<std::string> fallback) const {
  if (!*this && fallback) return *std::move(fallback);
  if (!is_text()) fail_as_not("text");
  return json_->get<std::string>();
}

Ints Config::integers(std::size_t count) const {
  if (*this && !is_list()) return Ints(count, integer());
  Ints list;
  for (const Config& entry : items()) list.push_back(entry.integer());
  return list;
}

PartialShape Config::shape() const {
  if (!is_list()) fail_as_not("a list of sizes");
  PartialShape sizes;
  for (const Config& size : items()) sizes.push_back(size ? Dim(size.integer()) : Dim());
  return sizes;
}

Tensor Config::tensor(ElementType type) const {
  Shape sizes;
  for (Config row = *this; row.is_list(); row = row.item(0))
    sizes.push_back(static_cast<std::int64_t>(row.json_->size()));
  Reals elements;
  collect(*this, sizes, elements);
  return Tensor::copy_of(f64, sizes, elements.data()).converted(type);
}

}  // namespace tercet::keras
