#pragma once

#include "tercet/plugin/tensor_info.hpp"

namespace tercet {

/// The pieces that a loop's iterations give for one of its outputs. It keeps its memory from one loop to the next.
class JoinedValue {
 public:
  /// Starts with no pieces. Sizes that `piece` leaves unknown are 0 until there is one.
  void reset(const TensorInfo& piece);
  void append(const Tensor& piece);

  /// Valid until the next call.
  const Shape& shape() const { return shape_; }
  std::span<const std::byte> bytes() const { return bytes_; }

 private:
  Shape shape_;
  std::vector<std::byte> bytes_;
  bool has_pieces_ = false;
};

}  // namespace tercet
