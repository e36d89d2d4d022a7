#include "core/cache/records.hpp"

#include <bit>
#include <cstring>

#include "tercet/plugin/fail.hpp"

namespace tercet::cache {

static_assert(std::endian::native == std::endian::little);

Tensor to_tensor(std::string_view text) { return Tensor::copy_of(u8, {std::ssize(text)}, text.begin()); }

void RecordWriter::number(std::int64_t value) { bytes_.append(reinterpret_cast<const char*>(&value), sizeof value); }

void RecordWriter::real(double value) { number(std::bit_cast<std::int64_t>(value)); }

void RecordWriter::text(std::string_view value) {
  number(std::ssize(value));
  bytes_ += value;
}

void RecordWriter::texts(const std::vector<std::string>& values) {
  number(std::ssize(values));
  for (const std::string& value : values) text(value);
}

std::string_view RecordReader::take(std::size_t size) {
  if (size > rest_.size()) fail("the file is damaged: a record is cut short");
  const std::string_view taken = rest_.substr(0, size);
  rest_.remove_prefix(size);
  return taken;
}

std::int64_t RecordReader::number() {
  std::int64_t value = 0;
  std::memcpy(&value, take(sizeof value).begin(), sizeof value);
  return value;
}

std::size_t RecordReader::below(std::size_t end) {
  const auto value = static_cast<std::size_t>(number());
  if (value >= end) fail("the file is damaged: a record has {} where a number below {} belongs", value, end);
  return value;
}

double RecordReader::real() { return std::bit_cast<double>(number()); }

std::string_view RecordReader::text() { return take(number()); }

std::vector<std::string> RecordReader::texts() {
  std::vector<std::string> values(count());
  for (std::string& value : values) value = text();
  return values;
}

}  // namespace tercet::cache
