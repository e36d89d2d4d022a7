#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>

#include "tercet/tensor.hpp"

// NumPy's file of one array, versions 1 to 3. Errors give the cause alone.
namespace tercet::apps {

inline constexpr std::string_view npy_magic = "\x93NUMPY";

/// Fills its argument with the next bytes, or throws.
using ByteReader = std::function<void(std::span<std::byte>)>;
/// Throws to refuse an array before memory is taken for it.
using ArrayCheck = std::function<void(ElementType, const Shape&)>;

/// Reads an array of either byte order and either element order from `size` bytes. Two raw bytes, as which
/// `ml_dtypes` saves it, are bf16.
Tensor read_npy(const ByteReader& read, std::uint64_t size, const ArrayCheck& check);
Tensor read_npy(const Tensor& file, const ArrayCheck& check);

/// The two parts of an array's file.
struct NpyFile {
  std::string header;
  Tensor elements;
};

/// NumPy has no bf16, so that type is widened to f32.
NpyFile to_npy(const Tensor& tensor);

}  // namespace tercet::apps
