#include "core/passes/twins.hpp"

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

enum class Kind : std::uint8_t { shape_arithmetic, node, constant };

}  // namespace

const Node*& Twins::slot(const Node& node, const SizeFacts& facts) {
  key_.clear();
  if (const std::optional<Terms> terms = node.outputs.size() == 1 ? facts.elements(node.output()) : std::nullopt) {
    append(key_, Kind::shape_arithmetic);
    append(key_, node.output().type());
    append(key_, node.output().rank());
    append(key_, *terms);
    return nodes_[key_];
  }
  append(key_, Kind::node);
  append(key_, node.op);
  for (const Attribute& attribute : node.attributes) {
    std::visit([&](const auto& value) { append(key_, value); }, attribute.value);
  }
  for (const Value input : node.inputs) append(key_, input.id());
  return nodes_[key_];
}

const Node*& Twins::slot(const Tensor& constant) {
  key_.clear();
  append(key_, Kind::constant);
  append(key_, constant.type());
  append(key_, constant.shape());
  if (constant.size() <= small_constant) {
    append(key_, constant.bytes());
  } else {
    append(key_, constant.bytes().data());
  }
  return nodes_[key_];
}

}  // namespace tercet::passes
