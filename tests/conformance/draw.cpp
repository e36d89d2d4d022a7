#include <algorithm>

#include "tercet/plugin/axes.hpp"
#include "tests/conformance/conformance.hpp"

namespace tercet::test {

Ints Draw::list(std::size_t count, std::int64_t low, std::int64_t high) {
  Ints values(count);
  for (std::int64_t& value : values) value = between(low, high);
  return values;
}

Ints Draw::permutation(std::size_t rank) {
  Ints order = axis_range(0, static_cast<std::int64_t>(rank));
  for (std::size_t place = 1; place < rank; ++place)
    std::swap(order[place], order[between(0, static_cast<std::int64_t>(place))]);
  return order;
}

Shape Draw::shape(std::size_t rank) {
  Shape sizes = list(rank, 1, 5);
  for (int wide = 0; wide < 2 && rank > 0; ++wide) sizes[between(0, std::ssize(sizes) - 1)] = width();
  return sizes;
}

Tensor Draw::data(const Shape& shape, double low, double high, ElementType type) {
  if (type == boolean) return random_tensor(shape, random_(), 0, 2, i32).converted(boolean);
  return random_tensor(shape, random_(), low, high, type);
}

Value Draw::operand(const Shape& shape, double low, double high, ElementType type) {
  if (shape.empty() || chance(3)) return input(data(shape, low, high, type));
  if (chance(8)) {
    Shape repeated = shape;
    repeated[between(0, std::ssize(shape) - 1)] = 1;
    return (*this)(ops::Broadcast, {operand(repeated, low, high, type), integers(shape)});
  }
  const Ints order = permutation(shape.size());
  Shape stored = permuted(shape, order);
  const std::int64_t axis = between(0, std::ssize(shape) - 1);
  const std::int64_t size = stored[axis];
  const auto step = pick<std::int64_t>({1, 1, 1, 2, -1});
  stored[axis] = chance() ? size * std::abs(step) + 2 : size;
  Value x = input(data(stored, low, high, type));
  if (stored[axis] != size) {
    const std::int64_t start = step > 0 ? 1 : size;
    x = (*this)(ops::Slice,
                {x, integers({start}), integers({start + size * step}), integers({step}), integers({axis})});
  }
  return transpose(x, inverse_permutation(order));
}

Value Draw::broadcasting(Shape shape, ElementType type) {
  const std::int64_t kind = between(0, 3);
  for (std::int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if ((kind == 1 && axis != 1) || (kind == 2 && axis + 1 != std::ssize(shape)) || (kind == 3 && chance()))
      shape[axis] = 1;
  }
  while (!shape.empty() && shape.front() == 1 && chance()) shape.erase(shape.begin());
  const double high = is_float(type) ? 1.5 : 9;
  return chance() ? constant(data(shape, high / 3, high, type)) : operand(shape, high / 3, high, type);
}

Value Draw::with_links(Value x) {
  if (common_links_) {
    for (const Op* op : {&ops::Multiply, &ops::Add, &ops::Add}) {
      if (chance()) x = (*this)(*op, {x, broadcasting(shape_of(x))});
    }
    return chance() ? clamp(x, -2, 3) : x;
  }
  for (std::int64_t count = between(0, 3); count > 0; --count) {
    const Op& op = *pick({&ops::Add, &ops::Add, &ops::Add, &ops::Multiply, &ops::Subtract, &ops::Maximum, &ops::Relu,
                          &ops::Swish, &ops::Clamp});
    if (&op == &ops::Clamp) {
      x = clamp(x, -2, 3);
    } else if (op.min_inputs == 1) {
      x = (*this)(op, {x});
    } else {
      const Value other = broadcasting(shape_of(x));
      x = chance() ? (*this)(op, {x, other}) : (*this)(op, {other, x});
    }
  }
  return x;
}

}  // namespace tercet::test
