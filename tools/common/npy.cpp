#include "tools/common/npy.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "tercet/error.hpp"
#include "tools/common/text.hpp"

namespace tercet::apps {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::size_t max_header_size = 1U << 16U;
constexpr std::size_t header_alignment = 64;
/// NumPy's kind and size for each `ElementType`, in order.
constexpr std::array<std::string_view, 13> type_codes{"b1", "u1", "i1", "u2", "i2", "u4", "i4",
                                                      "u8", "i8", "f2", "V2", "f4", "f8"};

struct Header {
  ElementType type = f32;
  bool big_endian = false;
  bool fortran_order = false;
  Shape shape;
};

[[noreturn]] void fail_damaged() { throw Error("the array's header is damaged"); }

/// What follows the key and its colon in a Python dictionary that has no spaces and only single quotes.
std::string_view after_key(std::string_view dictionary, std::string_view key) {
  const std::string label = fmt::format("'{}':", key);
  const std::size_t found = dictionary.find(label);
  if (found == std::string_view::npos) fail_damaged();
  return dictionary.substr(found + label.size());
}

std::string_view enclosed(std::string_view text, char open, char close) {
  const std::size_t end = text.find(close, 1);
  if (!text.starts_with(open) || end == std::string_view::npos) fail_damaged();
  return text.substr(1, end - 1);
}

ElementType parse_type(std::string_view description) {
  const std::string_view code = description.substr(description.find_first_of("<>|=") == 0 ? 1 : 0);
  if (code.starts_with('O')) throw Error("the array holds pickled Python objects; save it with a numeric dtype");
  const auto* const found = std::ranges::find(type_codes, code);
  if (found == type_codes.end()) {
    throw Error(fmt::format("the array's dtype '{}' is not a boolean, integer or floating-point type", description));
  }
  return static_cast<ElementType>(found - type_codes.begin());
}

Header parse_header(std::string dictionary) {
  std::erase(dictionary, ' ');
  std::ranges::replace(dictionary, '"', '\'');
  if (after_key(dictionary, "descr").starts_with('[')) throw Error("the array holds records, not plain numbers");
  const std::string_view description = enclosed(after_key(dictionary, "descr"), '\'', '\'');
  const std::string_view order = after_key(dictionary, "fortran_order");
  if (!order.starts_with("True") && !order.starts_with("False")) fail_damaged();

  std::string sizes(enclosed(after_key(dictionary, "shape"), '(', ')'));
  std::erase(sizes, 'L');  // Python 2's mark of a long integer.
  if (sizes.ends_with(',')) sizes.pop_back();
  return {parse_type(description), description.starts_with('>'), order.starts_with("True"),
          to_shape(parse_shape(sizes))};
}

Tensor from_fortran_order(const Tensor& source) {
  const Shape& shape = source.shape();
  const std::size_t width = size_of(source.type());
  Shape strides(shape.size());
  std::int64_t stride = width;
  for (std::size_t axis = 0; axis < shape.size(); stride *= shape[axis++]) strides[axis] = stride;

  Tensor result(source.type(), shape);
  const std::byte* const from = source.bytes().data();
  std::byte* const to = result.bytes().data();
  Shape position(shape.size());
  std::int64_t offset = 0;
  for (std::size_t index = 0; index < result.size(); ++index) {
    std::memcpy(to + index * width, from + offset, width);
    for (std::size_t axis = shape.size(); axis-- > 0;) {
      offset += strides[axis];
      if (++position[axis] < shape[axis]) break;
      offset -= strides[axis] * shape[axis];
      position[axis] = 0;
    }
  }
  return result;
}

Tensor read_elements(const ByteReader& read, const Header& header) {
  Tensor tensor(header.type, header.shape);
  const std::span<std::byte> bytes = tensor.bytes();
  read(bytes);
  if (header.big_endian) {
    const std::size_t width = size_of(header.type);
    for (auto element = bytes.begin(); element != bytes.end(); element += width) std::reverse(element, element + width);
  }
  if (header.type == boolean) {
    for (std::byte& truth : bytes) truth = static_cast<std::byte>(truth != std::byte{0});
  }
  return header.fortran_order ? from_fortran_order(tensor) : tensor;
}

}  // namespace

Tensor read_npy(const ByteReader& read, std::uint64_t size, const ArrayCheck& check) {
  const auto take = [&](std::size_t length) {
    if (length > size) throw Error("the array is cut short in its header");
    std::string text(length, '\0');
    read(std::as_writable_bytes(std::span(text)));
    size -= length;
    return text;
  };
  if (take(npy_magic.size()) != npy_magic) throw Error("this is not a NumPy array");
  const int version = static_cast<unsigned char>(take(2).front());
  if (version < 1 || version > 3) throw Error(fmt::format("the array has version {}, not 1, 2 or 3", version));
  const std::string length_bytes = take(version == 1 ? 2 : 4);
  std::uint32_t length = 0;
  std::memcpy(&length, length_bytes.data(), length_bytes.size());
  if (length > max_header_size) throw Error("the array's header is past the limit of 64 KiB");

  const Header header = parse_header(take(length));
  const std::uint64_t needed = element_count(header.shape) * size_of(header.type);
  if (needed != size) {
    throw Error(fmt::format("the array is {}: {} {} takes {} bytes, and there are {}",
                            needed > size ? "cut short" : "followed by other data", to_string(header.type),
                            to_string(header.shape), needed, size));
  }
  check(header.type, header.shape);
  return read_elements(read, header);
}

Tensor read_npy(const Tensor& file, const ArrayCheck& check) {
  const std::byte* next = file.bytes().data();
  const auto read = [&next](std::span<std::byte> target) {
    std::copy_n(next, target.size(), target.data());
    next += target.size();
  };
  return read_npy(read, file.bytes().size(), check);
}

NpyFile to_npy(const Tensor& tensor) {
  const Tensor elements = tensor.type() == bf16 ? tensor.converted(f32) : tensor;
  std::string sizes;
  for (const std::int64_t size : elements.shape()) sizes += fmt::format("{}, ", size);
  std::string dictionary =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}), }}",
                  size_of(elements.type()) == 1 ? '|' : '<', type_codes.at(std::size_t(elements.type())), sizes);
  // Before the dictionary stand the magic, two bytes of version and two of length; after it, a line break.
  const std::size_t unpadded = npy_magic.size() + 4 + dictionary.size() + 1;
  dictionary.append(header_alignment - unpadded % header_alignment, ' ') += '\n';
  const std::string version_and_length{1, 0, static_cast<char>(dictionary.size() % 256),
                                       static_cast<char>(dictionary.size() / 256)};
  return {std::string(npy_magic) + version_and_length + dictionary, elements};
}

}  // namespace tercet::apps
