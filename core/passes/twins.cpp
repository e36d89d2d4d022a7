#include "core/passes/twins.hpp"

#include <cstring>

#include "core/passes/matching.hpp"

namespace tercet::passes {
namespace {

template <class T>
void append(std::string& key, const T& item) {
  if constexpr (std::is_scalar_v<T>) {
    key.append(reinterpret_cast<const char*>(&item), sizeof(T));  // NOLINT(bugprone-sizeof-expression): pointers too
  } else if constexpr (std::is_same_v<T, Body>) {
    append(key, item.get());
  } else {
    append(key, item.size());
    key.append(reinterpret_cast<const char*>(item.data()), item.size() * sizeof(*item.data()));
  }
}

constexpr std::size_t anywhere = SIZE_MAX;

enum class Kind : std::uint8_t { shape_arithmetic, node, constant };

}  // namespace

std::size_t Twins::KeyHash::operator()(std::string_view key) const {
  constexpr std::size_t spread = 4096;
  std::size_t place = 0;
  std::memcpy(&place, key.data(), sizeof(place));
  const std::size_t hash = std::hash<std::string_view>()(key);
  return place == anywhere ? hash : place + hash % spread;
}

const Node*& Twins::slot_of_key() {
  if (const auto found = nodes_.find(key_); found != nodes_.end()) return found->second;
  auto* const kept = static_cast<char*>(memory_.allocate(key_.size(), 1));
  std::ranges::copy(key_, kept);
  return nodes_[{kept, key_.size()}];
}

const Node*& Twins::slot(const Node& node, const SizeFacts& facts) {
  key_.clear();
  if (const std::optional<Terms> terms = node.outputs.size() == 1 ? facts.elements(node.output()) : std::nullopt) {
    append(key_, anywhere);
    append(key_, Kind::shape_arithmetic);
    append(key_, node.output().type());
    append(key_, node.output().rank());
    append(key_, *terms);
    return slot_of_key();
  }
  std::size_t newest_input = 0;
  for (const Value input : node.inputs) newest_input = std::max(newest_input, input.id());
  append(key_, newest_input);
  append(key_, Kind::node);
  append(key_, node.op);
  for (const Attribute& attribute : node.attributes) {
    std::visit([&](const auto& value) { append(key_, value); }, attribute.value);
  }
  for (const Value input : node.inputs) append(key_, input.id());
  return slot_of_key();
}

const Node*& Twins::slot(const Tensor& constant) {
  key_.clear();
  append(key_, anywhere);
  append(key_, Kind::constant);
  append(key_, constant.type());
  append(key_, constant.shape());
  if (constant.size() <= small_constant) {
    append(key_, constant.bytes());
  } else {
    append(key_, constant.bytes().data());
  }
  return slot_of_key();
}

}  // namespace tercet::passes
