#pragma once

#include <cstdint>
#include <string_view>

// The parts of "HDF5 File Format Specification Version 3.0" that files of weights use.
namespace tercet::keras::hdf5 {

using Address = std::uint64_t;
inline constexpr Address nowhere = UINT64_MAX;

[[noreturn]] void fail_as_damaged();

/// Reads bytes that it does not own, and throws past their end. Structures can point at each other in any way, so each
/// number that is read is paid for from the budget.
class Cursor {
 public:
  explicit Cursor(std::string_view bytes = {}) : rest_(bytes) {}

  std::string_view rest() const { return rest_; }
  /// Another cursor, so many bytes further on.
  Cursor at(std::uint64_t offset) const;

  std::string_view bytes(std::uint64_t count);
  Cursor part(std::uint64_t count) { return Cursor(bytes(count)); }
  /// Unsigned and little-endian, of up to 8 bytes.
  std::uint64_t number(std::size_t width);
  Address address() { return number(sizeof(Address)); }
  /// Passes a structure's signature, and then so many more bytes.
  Cursor& expect(std::string_view signature, std::size_t skipped);

 private:
  std::string_view rest_;
};

}  // namespace tercet::keras::hdf5
