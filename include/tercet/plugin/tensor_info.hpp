#pragma once

#include <optional>
#include <vector>

#include "tercet/plugin/attributes.hpp"
#include "tercet/tensor.hpp"

namespace tercet {

/// What is known of a tensor before it is computed.
struct TensorInfo {
  ElementType type = f32;
  PartialShape shape{};
  /// The elements, if all are known.
  Tensor value{};
  /// The elements of a short integer tensor of rank 0 or 1 of which only some are known, as in shape arithmetic.
  std::vector<Dim> partial_value{};

  static TensorInfo of(const Tensor& constant) { return {constant.type(), to_partial(constant.shape()), constant}; }

  std::int64_t rank() const { return std::ssize(shape); }
  /// The elements of a short integer tensor, each known or not. Throws if their number is unknown or large.
  std::vector<Dim> elements() const;
  /// The elements of an integer tensor, if all are known.
  std::optional<Ints> integers() const;
};

/// Any tensor's elements, converted.
Ints to_integers(const Tensor& tensor);
Reals to_reals(const Tensor& tensor);

}  // namespace tercet
