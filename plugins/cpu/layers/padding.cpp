#include "plugins/cpu/layers/padding.hpp"

#include "plugins/cpu/copy.hpp"

namespace tercet::cpu {

View zero(Planner& planner, ElementType type) {
  static constexpr double bits = 0;
  return planner.constant(Tensor(type, {}, &bits));
}

void plan_padding(Planner& planner, const View& source, const Ints& begin, const View& fill, const View& target) {
  std::vector<Copy> copies;
  const auto fill_border = [&](const View& border) {
    if (border.size() > 0) copies.emplace_back(border, fill.reshaped({}).value().broadcast_to(border.shape));
  };
  View inside = target;
  for (const Index axis : target.order()) {
    const Index end = begin[axis] + source.shape[axis];
    fill_border(inside.sliced(axis, 0, begin[axis]));
    fill_border(inside.sliced(axis, end, target.shape[axis] - end));
    inside = inside.sliced(axis, begin[axis], source.shape[axis]);
  }
  copies.emplace_back(inside, source);
  const std::size_t table_bytes = copies.size() * sizeof(Copy);
  planner.add_step(
      "pad",
      [copies = std::move(copies)](const Frame& frame) {
        for (const Copy& copy : copies) copy(frame);
      },
      0, table_bytes);
}

}  // namespace tercet::cpu
