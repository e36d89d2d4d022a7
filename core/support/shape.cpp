#include "tercet/shape.hpp"

#include <algorithm>
#include <charconv>

#include "tercet/plugin/fail.hpp"
#include "tercet/plugin/text.hpp"

namespace tercet {
namespace {

[[noreturn]] void fail_overflow() { fail("a size does not fit in 64 bits"); }

Dim parse_dim(std::string_view text, std::string_view shape) {
  if (text == "?" || text == "-1" || text.find("..") != std::string_view::npos) return {};
  std::int64_t size = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), size);
  if (error != std::errc() || end != text.end() || size < 0) {
    fail("'{}' is not a shape: '{}' is neither a size nor '?'", shape, text);
  }
  return size;
}

}  // namespace

std::int64_t Dim::value() const {
  if (!known_) fail("a size is unknown where it must be known");
  return value_;
}

Dim operator+(Dim a, Dim b) {
  if (!a.known() || !b.known()) return {};
  std::int64_t sum = 0;
  if (__builtin_add_overflow(a.value(), b.value(), &sum)) fail_overflow();
  return sum;
}

Dim operator-(Dim a, Dim b) { return a + b * -1; }

Dim operator*(Dim a, Dim b) {
  if (!a.known() || !b.known()) return {};
  std::int64_t product = 0;
  if (__builtin_mul_overflow(a.value(), b.value(), &product)) fail_overflow();
  return product;
}

Dim operator/(Dim a, Dim b) {
  if (b == 0) fail("a size is divided by zero");
  if (b == -1) return a * b;
  if (!a.known() || !b.known()) return {};
  const bool rounded_up = a.value() % b.value() != 0 && (a.value() < 0) != (b.value() < 0);
  return a.value() / b.value() - (rounded_up ? 1 : 0);
}

std::int64_t element_count(std::span<const std::int64_t> shape) {
  std::int64_t count = 1;
  bool empty = false;
  for (const std::int64_t size : shape) {
    if (size < 0) fail("shape {} has a negative size", to_string(Shape(shape.begin(), shape.end())));
    if (size == 0) {
      empty = true;
    } else if (__builtin_mul_overflow(count, size, &count) || count > max_elements) {
      fail("shape {} is past the limit of 2^40 elements", to_string(Shape(shape.begin(), shape.end())));
    }
  }
  return empty ? 0 : count;
}

Dim element_count(std::span<const Dim> shape) {
  Dim count = 1;
  for (const Dim size : shape) count = count * size;
  return count;
}

void check_limits(const PartialShape& shape) {
  if (shape.size() > max_rank) fail("rank {} is past the limit of {}", shape.size(), max_rank);
  Shape smallest(shape.size());
  std::ranges::transform(shape, smallest.begin(), [](Dim size) { return size.value_or(1); });
  element_count(smallest);
}

bool is_static(const PartialShape& shape) { return std::ranges::all_of(shape, &Dim::known); }

bool compatible(const PartialShape& a, const PartialShape& b) {
  return std::ranges::equal(a, b, [](Dim x, Dim y) { return compatible(x, y); });
}

Shape to_shape(const PartialShape& shape) {
  if (!is_static(shape)) fail("shape {} has unknown sizes", to_string(shape));
  Shape sizes(shape.size());
  std::ranges::transform(shape, sizes.begin(), &Dim::value);
  return sizes;
}

std::string to_string(const PartialShape& shape) {
  std::string text;
  for (const Dim size : shape) {
    if (!text.empty()) text += ',';
    text += size.known() ? std::to_string(size.value()) : "?";
  }
  return '[' + text + ']';
}

std::string to_string(const Shape& shape) { return to_string(to_partial(shape)); }

PartialShape parse_shape(std::string_view text) {
  std::string_view sizes = trimmed(text);
  if (sizes.starts_with('[') && sizes.ends_with(']')) sizes = sizes.substr(1, sizes.size() - 2);
  PartialShape shape;
  for (const std::string_view item : split_list(sizes)) shape.push_back(parse_dim(item, text));
  check_limits(shape);
  return shape;
}

}  // namespace tercet
