#include <absl/crc/crc32c.h>
#include <xxhash.h>

#include <bit>
#include <cstring>

#include "model_optimizer/common/byte_reader.hpp"
#include "tests/fuzz/harness.hpp"

namespace tercet::fuzz {
namespace {

template <class Number>
void put(std::string& file, std::size_t place, Number number) {
  std::memcpy(&file[place], &number, sizeof number);
}

ByteReader reader_of(std::string_view bytes) { return ByteReader({u8, {std::ssize(bytes)}, bytes.data()}); }

}  // namespace

void reseal_archive(std::string& file) {
  constexpr std::size_t footer_size = 16;
  if (file.size() < footer_size) return;
  const std::size_t footer = file.size() - footer_size;
  const auto index = reader_of(std::string_view(file).substr(footer)).read<std::uint64_t>();
  if (index > footer || footer - index < 8) return;
  // The seeds have one block.
  put(file, footer - 8, XXH3_64bits(file.data(), index));
  put(file, footer + 8, XXH3_64bits(&file[index], footer - index));
}

void reseal_checkpoint_index(std::string& file) {
  constexpr std::size_t footer_size = 48;
  constexpr std::size_t trailer_size = 5;
  if (file.size() < footer_size + trailer_size) return;
  const auto reseal = [&](std::uint64_t offset, std::uint64_t size) {
    const std::size_t room = file.size() - footer_size - trailer_size;
    if (offset > room || size > room - offset) return;
    const auto checksum =
        static_cast<std::uint32_t>(absl::ComputeCrc32c(std::string_view(file).substr(offset, size + 1)));
    put(file, offset + size + 1, std::rotr(checksum, 15) + 0xa282ead8);
  };
  // The footer has the places of two blocks. The seeds have one more, before them.
  ByteReader footer = reader_of(std::string_view(file).substr(file.size() - footer_size));
  const std::uint64_t places[] = {footer.varint(), footer.varint(), footer.varint(), footer.varint()};
  reseal(0, places[0] - trailer_size);
  reseal(places[0], places[1]);
  reseal(places[2], places[3]);
}

}  // namespace tercet::fuzz
