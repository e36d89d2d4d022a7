#include "model_optimizer/common/byte_reader.hpp"

#include "tercet/plugin/fail.hpp"

namespace tercet {

std::string_view bytes_of(const Tensor& file) {
  return {reinterpret_cast<const char*>(file.bytes().data()), file.bytes().size()};
}

std::string_view text_of(const Tensor& file) {
  const std::string_view bytes = bytes_of(file);
  return bytes.substr(bytes.starts_with("\xEF\xBB\xBF") ? 3 : 0);
}

std::string_view ByteReader::bytes(std::size_t count) {
  const std::string_view left = rest();
  if (count > left.size()) {
    fail("the file is cut short or damaged: {} bytes are needed where {} are left", count, left.size());
  }
  position_ += count;
  return left.substr(0, count);
}

Tensor ByteReader::tensor(ElementType type, const Shape& shape) {
  check_limits(to_partial(shape));
  const std::size_t start = position_;
  bytes(element_count(shape) * size_of(type));
  return file_.region(start, type, shape);
}

std::uint64_t ByteReader::varint() {
  std::uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const auto byte = read<std::uint8_t>();
    value |= std::uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return value;
  }
  fail("the file is damaged: a number does not end");
}

}  // namespace tercet
