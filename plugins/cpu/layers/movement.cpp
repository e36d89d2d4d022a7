#include "tercet/plugin/movement.hpp"

#include <algorithm>
#include <utility>

#include "plugins/cpu/copy.hpp"
#include "plugins/cpu/layers/kernels.hpp"
#include "plugins/cpu/layers/padding.hpp"
#include "tercet/plugin/ops.hpp"
#include "tercet/plugin/view_ops.hpp"

namespace tercet::cpu {
namespace {

void plan_view(Planner& planner) {
  planner.forward(view_after(*planner.layer().op, planner.operands(), planner.input(0), planner.output_shape(),
                             std::bind_front(&Planner::reshaped, &planner)));
}

/// The layers before it have mostly written their parts in place already.
void plan_concat(Planner& planner) {
  std::vector<View> parts(planner.layer().inputs.size());
  for (std::size_t place = 0; place < parts.size(); ++place) parts[place] = planner.input(place);
  const View& largest = *std::ranges::max_element(parts, {}, [](const View& part) { return part.size(); });
  const Index axis = normalize_axis(planner.attributes().integer("axis"), largest.rank());
  const View whole = planner.output(Layout::matrix(largest.order()));
  Index start = 0;
  for (const View& part : parts) {
    const View place = whole.sliced(axis, start, part.shape[axis]);
    if (!place.coincides_with(part) && part.size() > 0) planner.add_step("concat", Copy(place, part));
    start += part.shape[axis];
  }
}

void plan_constant_pad(Planner& planner) {
  View x = planner.input(0);
  const View out = planner.output(Layout::matrix(x.order()));
  Ints begin = planner.integers(1);
  x = cropped(std::move(x), begin, out.shape);
  plan_padding(planner, x, begin, planner.operands().size() > 3 ? planner.input(3) : zero(planner, x.type), out);
}

/// Each axis in turn: its sources fall into a few runs that rise, fall or repeat, and each run is a slice.
void plan_copying_pad(Planner& planner) {
  View x = planner.input(0);
  const Order order = x.order();
  const Ints begin = planner.integers(1);
  const Ints end = planner.integers(2);
  for (const Index axis : order) {
    if (begin[axis] == 0 && end[axis] == 0) continue;
    const Ints sources = pad_sources(planner.attributes().text("pad_mode"), x.shape[axis], begin[axis], end[axis]);
    Shape shape = x.shape;
    shape[axis] = std::ssize(sources);
    const View padded = planner.temporary(x.type, shape, order);
    for (Index first = 0, count = 1; first < shape[axis]; first += std::exchange(count, 1)) {
      const Index step = first + 1 < shape[axis] ? sources[first + 1] - sources[first] : 1;
      while (first + count < shape[axis] && sources[first + count] == sources[first] + count * step) ++count;
      planner.add_step("pad", Copy(padded.sliced(axis, first, count), x.sliced(axis, sources[first], count, step)));
    }
    x = padded;
  }
  planner.forward(std::move(x));
}

}  // namespace

std::optional<Kernel> select_movement(const Node& node, const Compilation& /*compilation*/) {
  if (std::ranges::count(view_ops(), node.op) != 0) return Kernel{plan_view};
  if (node.is(ops::Concat)) return Kernel{plan_concat};
  if (node.is(ops::Pad))
    return Kernel{node.attributes.text("pad_mode") == "constant" ? plan_constant_pad : plan_copying_pad};
  return std::nullopt;
}

}  // namespace tercet::cpu
