#include "plugins/cpu/packer.hpp"

#include <algorithm>

#include "tercet/plugin/store.hpp"

namespace tercet::cpu {

Tensor Packer::pack(std::string_view form, const std::vector<Tensor>& sources, ElementType type, Shape shape,
                    const std::function<void(const Tensor&)>& fill) const {
  const std::string key = std::to_string(layer_) + ' ' + std::to_string(std::ranges::count(forms_, form)) + ' ';
  return store_->packed(key + forms_.emplace_back(form), sources, type, std::move(shape), fill);
}

}  // namespace tercet::cpu
