#include "tercet/tensor.hpp"

#include <algorithm>
#include <cstring>

#include "tercet/plugin/fail.hpp"
#include "tercet/plugin/half_floats.hpp"
#include "tercet/plugin/memory.hpp"
#include "tercet/plugin/parallel.hpp"
#include "tercet/plugin/type_dispatch.hpp"

namespace tercet {
namespace {

bool is_aligned(const void* data, ElementType type) {
  return reinterpret_cast<std::uintptr_t>(data) % size_of(type) == 0;
}

}  // namespace

Tensor::Tensor(ElementType type, Shape shape) : type_(type), shape_(std::move(shape)), size_(element_count(shape_)) {
  std::shared_ptr<std::byte> memory = allocate_memory(size_ * size_of(type_));
  data_ = memory.get();
  owner_ = std::move(memory);
}

Tensor::Tensor(ElementType type, Shape shape, const void* data, std::shared_ptr<const void> owner)
    : type_(type), shape_(std::move(shape)), size_(element_count(shape_)), owner_(std::move(owner)) {
  // A tensor with no elements still needs an address, to differ from no tensor.
  alignas(64) static constexpr std::byte nowhere{};
  if (size_ == 0) data = &nowhere;
  if (data == nullptr) fail("a tensor of shape {} cannot wrap a null pointer", to_string(shape_));
  if (!is_aligned(data, type_)) fail("memory for {} must be aligned to {} bytes", to_string(type_), size_of(type_));
  data_ = static_cast<std::byte*>(const_cast<void*>(data));
}

Tensor Tensor::zeros(ElementType type, Shape shape) {
  Tensor tensor(type, std::move(shape));
  std::memset(tensor.data_, 0, tensor.bytes().size());
  return tensor;
}

Tensor Tensor::copy_of(ElementType type, Shape shape, const void* data) {
  Tensor tensor(type, std::move(shape));
  if (data == nullptr && tensor.size_ > 0) fail("there is no tensor to copy: the pointer to its elements is null");
  std::copy_n(static_cast<const std::byte*>(data), tensor.bytes().size(), tensor.data_);
  return tensor;
}

Tensor Tensor::reshaped(Shape shape) const {
  if (element_count(shape) != static_cast<std::int64_t>(size_)) {
    fail("a tensor of shape {} cannot be viewed as {}", to_string(shape_), to_string(shape));
  }
  return {type_, std::move(shape), data_, owner_};
}

Tensor Tensor::converted(ElementType type) const {
  if (type == type_ || data_ == nullptr) return *this;
  Tensor result(type, shape_);
  if (type_ == f16 && type == f32) {
    convert_all(data<Float16>(), result.data<float>());
    return result;
  }
  if (type_ == f32 && type == f16) {
    convert_all(data<float>(), result.data<Float16>());
    return result;
  }
  with_type(type_, [&]<class From>(From) {
    with_type(type, [&]<class To>(To) {
      std::transform(data<From>().data(), data<From>().data() + size_, result.data<To>().data(),
                     [](From value) { return convert_element<To>(value); });
    });
  });
  return result;
}

Tensor Tensor::region(std::size_t offset, ElementType type, Shape shape) const {
  const std::size_t length = element_count(shape) * size_of(type);
  const std::size_t available = bytes().size();
  if (offset > available || length > available - offset) {
    fail("{} bytes at offset {} are needed, but there are only {} bytes", length, offset, available);
  }
  if (is_aligned(data_ + offset, type)) return {type, std::move(shape), data_ + offset, owner_};
  Tensor copy(type, std::move(shape));
  // The first touch of fresh memory is most of the cost, so threads share the pages.
  for_ranges(static_cast<std::int64_t>(length), huge_page, [&](std::int64_t begin, std::int64_t end) {
    std::copy(data_ + offset + begin, data_ + offset + end, copy.data_ + begin);
  });
  release_mapped_pages({data_ + offset, length});
  return copy;
}

void Tensor::require_type(ElementType type) const {
  if (type != type_) fail("the tensor holds {}, not {}", to_string(type_), to_string(type));
}

}  // namespace tercet
