#include "model_optimizer/keras/hdf5/cursor.hpp"

#include <algorithm>

#include "tercet/plugin/budget.hpp"
#include "tercet/plugin/fail.hpp"

namespace tercet::keras::hdf5 {

void fail_as_damaged() { fail("the file is cut short or damaged"); }

Cursor Cursor::at(std::uint64_t offset) const {
  Cursor further = *this;
  further.bytes(offset);
  return further;
}

std::string_view Cursor::bytes(std::uint64_t count) {
  if (count > rest_.size()) fail_as_damaged();
  const std::string_view taken = rest_.substr(0, count);
  rest_.remove_prefix(count);
  return taken;
}

std::uint64_t Cursor::number(std::size_t width) {
  std::uint64_t value = 0;
  if (width > sizeof value) fail_as_damaged();
  spend(Resource::steps, sizeof value);
  std::ranges::copy(bytes(width), reinterpret_cast<char*>(&value));
  return value;
}

Cursor& Cursor::expect(std::string_view signature, std::size_t skipped) {
  if (bytes(signature.size()) != signature) fail_as_damaged();
  bytes(skipped);
  return *this;
}

}  // namespace tercet::keras::hdf5
