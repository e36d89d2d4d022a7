#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tercet {

/// Sizes, outermost first. A scalar has none.
using Shape = std::vector<std::int64_t>;

/// A size, or a term of shape arithmetic, that may be unknown until a request runs.
class Dim {
 public:
  /// An unknown one.
  constexpr Dim() = default;
  constexpr Dim(std::int64_t value) : value_(value), known_(true) {}

  constexpr bool known() const { return known_; }
  /// Throws if unknown.
  std::int64_t value() const;
  constexpr std::int64_t value_or(std::int64_t fallback) const { return known_ ? value_ : fallback; }

  /// Two unknown dimensions are never equal: nothing says that they will be.
  friend constexpr bool operator==(Dim a, Dim b) { return a.known_ && b.known_ && a.value_ == b.value_; }

 private:
  std::int64_t value_ = 0;
  bool known_ = false;
};

/// Arithmetic is unknown if a term is. Overflow and division by zero throw; division rounds down.
Dim operator+(Dim a, Dim b);
Dim operator-(Dim a, Dim b);
Dim operator*(Dim a, Dim b);
Dim operator/(Dim a, Dim b);

/// Whether the two can be the same size.
constexpr bool compatible(Dim a, Dim b) { return !a.known() || !b.known() || a == b; }

/// A shape whose rank is known and whose sizes may not be.
using PartialShape = std::vector<Dim>;

inline constexpr std::size_t max_rank = 16;
inline constexpr std::int64_t max_elements = std::int64_t{1} << 40;

/// Throws if a size is negative, or if the sizes other than 0 multiply to more than `max_elements`.
std::int64_t element_count(std::span<const std::int64_t> shape);
Dim element_count(std::span<const Dim> shape);

/// Throws as `element_count` does for the known sizes, and past `max_rank`.
void check_limits(const PartialShape& shape);

bool is_static(const PartialShape& shape);
bool compatible(const PartialShape& a, const PartialShape& b);
/// Throws if a size is unknown.
Shape to_shape(const PartialShape& shape);
inline PartialShape to_partial(const Shape& shape) { return {shape.begin(), shape.end()}; }

/// Such as "[1,3,?,?]".
std::string to_string(const PartialShape& shape);
std::string to_string(const Shape& shape);
/// Reads "[1,3,?,?]" or "1,3,?,?". "-1" and a range such as "1..8" are unknown too. Throws on anything else.
PartialShape parse_shape(std::string_view text);

}  // namespace tercet
