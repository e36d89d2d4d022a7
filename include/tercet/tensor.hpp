#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "tercet/element_type.hpp"
#include "tercet/shape.hpp"

namespace tercet {

/// A dense row-major array. This is a handle: copies share the elements, and `const` does not protect them.
class Tensor {
 public:
  /// No tensor; converts to false.
  Tensor() = default;
  /// Allocates, aligned to 64 bytes. The elements start undefined.
  Tensor(ElementType type, Shape shape);
  /// Wraps memory without copying. It must be aligned for the type, and outlive every use unless `owner` keeps it
  /// alive. Tercet writes to it only where the tensor is set as an output.
  Tensor(ElementType type, Shape shape, const void* data, std::shared_ptr<const void> owner = nullptr);

  static Tensor zeros(ElementType type, Shape shape);
  /// Allocates, and copies the elements from `data`, which may be unaligned.
  static Tensor copy_of(ElementType type, Shape shape, const void* data);

  explicit operator bool() const { return data_ != nullptr; }
  ElementType type() const { return type_; }
  const Shape& shape() const { return shape_; }
  /// The number of elements.
  std::size_t size() const { return size_; }
  std::span<std::byte> bytes() const { return {data_, size_ * size_of(type_)}; }

  /// Throws unless `T` stores the tensor's element type.
  template <class T>
  std::span<T> data() const {
    require_type(element_type_of<T>());
    return {reinterpret_cast<T*>(data_), size_};
  }

  Tensor clone() const { return copy_of(type_, shape_, data_); }
  /// The same memory under another shape with as many elements.
  Tensor reshaped(Shape shape) const;
  /// The elements in another type; this very tensor if it has that type already. Floats become integers by
  /// truncation, saturating, with NaN as 0; integers wrap around; anything but zero is true.
  Tensor converted(ElementType type) const;
  /// The elements that start `offset` bytes into this tensor: shared where aligned for the type, else copied.
  /// Throws if they reach past its end.
  Tensor region(std::size_t offset, ElementType type, Shape shape) const;

 private:
  void require_type(ElementType type) const;

  ElementType type_ = f32;
  Shape shape_;
  std::size_t size_ = 0;
  std::byte* data_ = nullptr;
  std::shared_ptr<const void> owner_;
};

}  // namespace tercet
