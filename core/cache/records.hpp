#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tercet/tensor.hpp"

// Numbers and text as little-endian bytes: what Tercet's own binary files are made of.
namespace tercet::cache {

inline std::span<const std::byte> bytes_of(std::string_view text) { return std::as_bytes(std::span(text)); }
inline std::string_view text_of(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// A copy, as u8.
Tensor to_tensor(std::string_view text);

class RecordWriter {
 public:
  void number(std::int64_t value);
  void real(double value);
  void text(std::string_view value);
  void texts(const std::vector<std::string>& values);

  const std::string& result() const { return bytes_; }

 private:
  std::string bytes_;
};

/// Reads what `RecordWriter` wrote. Every call throws if the bytes run out.
class RecordReader {
 public:
  explicit RecordReader(std::span<const std::byte> bytes) : rest_(text_of(bytes)) {}

  std::int64_t number();
  /// A number from 0 to below `end`.
  std::size_t below(std::size_t end);
  /// The length of a list, which the remaining bytes can hold.
  std::size_t count() { return below(rest_.size() / sizeof(std::int64_t)); }
  double real();
  std::string_view text();
  std::vector<std::string> texts();

 private:
  std::string_view take(std::size_t size);

  std::string_view rest_;
};

}  // namespace tercet::cache
