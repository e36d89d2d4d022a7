#include "core/ops/arithmetic.hpp"

#include "tercet/plugin/axes.hpp"
#include "tercet/plugin/scalar_arithmetic.hpp"

namespace tercet {
namespace {

using namespace scalar;

using Loop = void (*)(Run run, void* result, const void* a, const void* b);

template <class T, auto function>
void loop(Run run, void* result, const void* a, const void* b) {
  using Result = decltype(function(T{}, T{}));
  for (std::int64_t i = 0; i < run.length; ++i) {
    static_cast<Result*>(result)[run.at(0, i)] =
        function(static_cast<const T*>(a)[run.at(1, i)], static_cast<const T*>(b)[run.at(2, i)]);
  }
}

template <class T>
Loop bit_loop(Operation operation) {
  switch (operation) {
    case Operation::bit_and: return loop<T, [](T a, T b) -> T { return a & b; }>;
    case Operation::bit_or: return loop<T, [](T a, T b) -> T { return a | b; }>;
    default: return loop<T, [](T a, T b) -> T { return a ^ b; }>;
  }
}

template <class T>
Loop number_loop(Operation operation) {
  using W = Wrapping<T>;
  switch (operation) {
    case Operation::add: return loop<W, std::plus<W>{}>;
    case Operation::subtract: return loop<W, std::minus<W>{}>;
    case Operation::multiply: return loop<W, multiply<W>>;
    case Operation::divide: return loop<T, divide<T>>;
    case Operation::floor_divide: return loop<T, floor_divide<T>>;
    case Operation::mod: return loop<T, mod<T>>;
    case Operation::floor_mod: return loop<T, floor_mod<T>>;
    case Operation::power: return loop<T, power<T>>;
    case Operation::maximum: return loop<T, [](T a, T b) { return b < a || is_nan(a) ? a : b; }>;
    case Operation::minimum: return loop<T, [](T a, T b) { return a < b || is_nan(a) ? a : b; }>;
    case Operation::prelu: return loop<T, [](T x, T slope) { return is_negative(x) ? multiply(x, slope) : x; }>;
    case Operation::equal: return loop<W, std::equal_to<W>{}>;
    case Operation::not_equal: return loop<W, std::not_equal_to<W>{}>;
    case Operation::less: return loop<T, std::less<T>{}>;
    case Operation::less_equal: return loop<T, std::less_equal<T>{}>;
    case Operation::greater: return loop<T, std::greater<T>{}>;
    case Operation::greater_equal: return loop<T, std::greater_equal<T>{}>;
    default: return bit_loop<std::uint64_t>(operation);
  }
}

Loop find_loop(Operation operation, ElementType type) {
  switch (type) {
    case boolean: return bit_loop<std::uint8_t>(operation);
    case f32: return number_loop<float>(operation);
    case f64: return number_loop<double>(operation);
    case u64: return number_loop<std::uint64_t>(operation);
    default: return number_loop<std::int64_t>(operation);
  }
}

Strided broadcast_to(const Shape& shape, const Tensor& tensor) {
  return {tensor, broadcast_view(tensor.shape(), shape.size())};
}

}  // namespace

ElementType widest_type(ElementType type) {
  if (is_float(type)) return f64;
  return type == u64 ? u64 : i64;
}

ElementType compute_type(Operation operation, ElementType type) {
  if (type == boolean && operation >= Operation::bit_and) return boolean;
  return is_float(type) && type != f64 ? f32 : widest_type(type);
}

void combine(Operation operation, const Shape& shape, const Strided& result, const Strided& a, const Strided& b) {
  const Loop run_loop = find_loop(operation, a.tensor.type());
  void* const output = elements_of<void>(result.tensor);
  const void* const first = elements_of<void>(a.tensor);
  const void* const second = elements_of<void>(b.tensor);
  const auto visit = [&](const Run& run) { run_loop(run, output, first, second); };
  for_each_run(shape, {result.view, a.view, b.view}, std::cref(visit));
}

void combine(Operation operation, const Tensor& result, const Tensor& a, const Tensor& b) {
  const Shape& shape = result.shape();
  combine(operation, shape, broadcast_to(shape, result), broadcast_to(shape, a), broadcast_to(shape, b));
}

Tensor reduce(Operation operation, const Tensor& x, const Ints& axes, const Tensor& initial) {
  Shape kept = x.shape();
  for (const std::int64_t axis : axes) kept[normalize_axis(axis, std::ssize(kept))] = 1;
  Tensor result(x.type(), kept);
  copy_elements(kept, initial.converted(x.type()), {}, result);
  const Strided total = broadcast_to(x.shape(), result);
  combine(operation, x.shape(), total, total, broadcast_to(x.shape(), x));
  return result;
}

Tensor sum_along(const Tensor& x, const Ints& axes) { return reduce(Operation::add, x, axes, scalar_of(x.type(), 0)); }

Tensor mean_along(const Tensor& x, const Ints& axes) {
  Tensor result = sum_along(x, axes);
  if (result.size() == 0 || (x.size() == 0 && !is_float(x.type()))) return result;
  const std::size_t count = x.size() / result.size();
  combine(Operation::divide, result, result, scalar_of(x.type(), static_cast<double>(count)));
  return result;
}

Tensor scalar_of(ElementType type, double value) { return Tensor::copy_of(f64, {}, &value).converted(type); }

}  // namespace tercet
