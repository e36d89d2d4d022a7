#include "tercet/plugin/store.hpp"

#include "tercet/plugin/memory.hpp"

namespace tercet {

Store::~Store() = default;

Tensor Store::packed(std::string_view /*key*/, std::span<const Tensor> sources, ElementType type, Shape shape,
                     const Fill& fill) {
  Tensor tensor(type, std::move(shape));
  fill(tensor);
  for (const Tensor& source : sources) release_mapped_pages(source.bytes());
  return tensor;
}

Tensor Store::find(Scope /*scope*/, std::string_view /*key*/) { return {}; }

void Store::keep(Scope /*scope*/, std::string_view /*key*/, std::span<const std::byte> /*bytes*/) {}

}  // namespace tercet
