#include "core/ops/arithmetic.hpp"

#include "tercet/plugin/axes.hpp"
#include "tercet/plugin/scalar_arithmetic.hpp"

namespace tercet {
namespace {

template <auto function, class T>
T wrapping(T a, T b) {
  return static_cast<T>(function(static_cast<scalar::Wrapping<T>>(a), static_cast<scalar::Wrapping<T>>(b)));
}

template <auto function>
constexpr Operation wrapping_around() {
  return Operation::on_numbers<[](auto a, auto b) { return wrapping<function>(a, b); }>();
}

template <auto function>
constexpr Operation on_bits() {
  constexpr Operation::Loop on_words = Operation::loop<std::uint64_t, function>;
  return {.on_i64 = on_words,
          .on_u64 = on_words,
          .on_booleans = Operation::loop<std::uint8_t, wrapping<function, std::uint8_t>>};
}

Operation::Loop find_loop(const Operation& operation, ElementType type) {
  if (is_float(type)) return type == f32 ? operation.on_f32 : operation.on_f64;
  if (type == boolean) return operation.on_booleans;
  return type == u64 ? operation.on_u64 : operation.on_i64;
}

Strided broadcast_to(const Shape& shape, const Tensor& tensor) {
  return {tensor, broadcast_view(tensor.shape(), shape.size())};
}

}  // namespace

// The definitions of ops copy these as the library loads.
constinit const Operation Operation::add = wrapping_around<std::plus{}>();
constinit const Operation Operation::subtract = wrapping_around<std::minus{}>();
constinit const Operation Operation::multiply = wrapping_around<std::multiplies{}>();
constinit const Operation Operation::divide = on_numbers<[](auto a, auto b) { return scalar::divide(a, b); }>();
constinit const Operation Operation::maximum =
    on_numbers<[](auto a, auto b) { return b < a || scalar::is_nan(a) ? a : b; }>();
constinit const Operation Operation::minimum =
    on_numbers<[](auto a, auto b) { return a < b || scalar::is_nan(a) ? a : b; }>();
constinit const Operation Operation::bit_and = on_bits<std::bit_and{}>();
constinit const Operation Operation::bit_or = on_bits<std::bit_or{}>();
constinit const Operation Operation::bit_xor = on_bits<std::bit_xor{}>();

ElementType widest_type(ElementType type) {
  if (is_float(type)) return f64;
  return type == u64 ? u64 : i64;
}

ElementType compute_type(Operation operation, ElementType type) {
  if (type == boolean && operation.on_booleans != nullptr) return boolean;
  return is_float(type) && type != f64 ? f32 : widest_type(type);
}

void combine(Operation operation, const Shape& shape, const Strided& result, const Strided& a, const Strided& b) {
  const Operation::Loop run_loop = find_loop(operation, a.tensor.type());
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
