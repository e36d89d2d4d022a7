#pragma once

#include <cstring>
#include <string_view>

#include "tercet/tensor.hpp"

namespace tercet {

std::string_view bytes_of(const Tensor& file);
/// A text file's bytes, without a byte order mark.
std::string_view text_of(const Tensor& file);

/// Reads a little-endian file from the front. Every step throws if the file ends too soon.
class ByteReader {
 public:
  explicit ByteReader(Tensor file) : file_(std::move(file)) {}

  std::size_t position() const { return position_; }
  /// What has not been read.
  std::string_view rest() const { return bytes_of(file_).substr(position_); }

  std::string_view bytes(std::size_t count);
  /// Shares the file's memory where that is aligned.
  Tensor tensor(ElementType type, const Shape& shape);
  /// Protobuf's integer of 1 to 10 bytes.
  std::uint64_t varint();

  template <class Number>
  Number read() {
    Number number;
    const std::string_view stored = bytes(sizeof number);
    std::memcpy(&number, stored.data(), stored.size());
    return number;
  }

 private:
  Tensor file_;
  std::size_t position_ = 0;
};

}  // namespace tercet
