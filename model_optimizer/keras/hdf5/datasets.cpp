#include <zlib.h>

#include <algorithm>
#include <set>
#include <utility>

#include "model_optimizer/common/byte_reader.hpp"
#include "model_optimizer/keras/hdf5/indexes.hpp"
#include "model_optimizer/keras/hdf5/objects.hpp"
#include "tercet/plugin/axes.hpp"
#include "tercet/plugin/budget.hpp"
#include "tercet/plugin/fail.hpp"

namespace tercet::keras::hdf5 {
namespace {

enum Filter : std::uint8_t { gzip = 1, shuffle = 2, fletcher32 = 3 };
constexpr std::size_t checksum_size = 4;
constexpr std::uint64_t max_filters = 32;

[[noreturn]] void fail_as_unwritten() { fail("some of its elements were never written"); }
[[noreturn]] void fail_as_elsewhere() { fail("weights in other files are refused"); }

Cursor message_of(const Object& dataset, Message kind) {
  const auto found = dataset.messages.find(kind);
  if (found == dataset.messages.end()) fail("it is no array, or is damaged");
  return found->second;
}

struct Numbers {
  ElementType type;
  bool is_big_endian = false;
};

Numbers read_datatype(Cursor message) {
  enum Class : std::uint8_t { integer = 0, real = 1, opaque = 5, enumeration = 8 };
  // The type of an enumeration's values follows it.
  if ((message.at(0).number(1) & 15) == enumeration) message.bytes(8);
  const std::uint64_t kind = message.number(1) & 15;
  const std::uint64_t flags = message.number(3);
  const std::uint64_t width = message.number(4);
  // Keras writes bf16 as opaque pairs of bytes.
  if (kind == opaque && width == 2) return {bf16};
  if (kind > real || message.number(2) != 0 || message.number(2) != 8 * width) fail("it holds no plain numbers");
  const auto of_width = [&](std::initializer_list<ElementType> types) {
    const auto* const type = std::ranges::find(types, width, [](ElementType other) { return size_of(other); });
    if (type == types.end()) fail("numbers of {} bytes are not supported", width);
    return Numbers{*type, (flags & 1) != 0};
  };
  if (kind == real) return of_width({message.at(1).number(1) == 8 ? bf16 : f16, f32, f64});
  return (flags & 8) != 0 ? of_width({i8, i16, i32, i64}) : of_width({u8, u16, u32, u64});
}

/// In the order in which they were applied.
std::vector<std::uint64_t> read_filters(const Object& dataset) {
  if (!dataset.messages.contains(Message::filters)) return {};
  Cursor message = message_of(dataset, Message::filters);
  const bool is_padded = message.number(1) == 1;
  std::vector<std::uint64_t> filters(message.number(1));
  if (filters.size() > max_filters) fail_as_damaged();
  message.bytes(is_padded ? 6 : 0);
  for (std::uint64_t& filter : filters) {
    filter = message.number(2);
    if (filter < gzip || filter > fletcher32) {
      fail("HDF5's filter number {} is not supported; `h5repack -f NONE` removes it", filter);
    }
    const std::uint64_t name_size = is_padded ? message.number(2) : 0;
    const std::uint64_t values = message.at(2).number(2);
    message.bytes(4 + name_size + 4 * (is_padded ? round_up(values, 2) : values));
  }
  return filters;
}

std::string inflated(std::string_view packed, std::size_t most) {
  std::string bytes(most, '\0');
  uLongf size = most;
  if (uncompress(reinterpret_cast<Bytef*>(bytes.data()), &size, reinterpret_cast<const Bytef*>(packed.data()),
                 packed.size()) != Z_OK) {
    fail_as_damaged();
  }
  bytes.resize(size);
  return bytes;
}

/// The first bytes of all elements come first, then the second ones, and so on.
std::string unshuffled(std::string_view planes, std::size_t width) {
  std::string bytes(planes);
  const std::size_t count = planes.size() / width;
  for (std::size_t plane = 0; plane < width; ++plane) {
    for (std::size_t index = 0; index < count; ++index) bytes[index * width + plane] = planes[plane * count + index];
  }
  return bytes;
}

/// Fletcher's two sums over big-endian pairs of bytes, modulo 65,535.
std::string without_checksum(std::string_view stored) {
  constexpr std::uint64_t modulus = 65'535;
  Cursor sums(stored);
  const std::string_view bytes = sums.bytes(stored.size() - checksum_size);
  std::uint64_t first = 0;
  std::uint64_t second = 0;
  for (std::size_t index = 0; index < bytes.size(); index += 2) {
    const auto byte = [&](std::size_t place) { return place < bytes.size() ? std::uint8_t(bytes[place]) : 0; };
    first = (first + 256 * byte(index) + byte(index + 1)) % modulus;
    second = (second + first) % modulus;
  }
  if (sums.number(2) % modulus != first || sums.number(2) % modulus != second) fail("its checksum is wrong");
  return std::string(bytes);
}

/// Gathers an array that is stored as a grid of equal blocks, each filtered by itself.
class Chunks {
 public:
  Chunks(const Cursor& file, const Object& dataset, ElementType type, const Shape& shape)
      : file_(file), filters_(read_filters(dataset)), array_(type, shape) {}

  /// `layout` is past its version and its class.
  Tensor read(Cursor layout, std::uint64_t version, bool can_grow) && {
    if (version == 3) {
      const std::uint64_t rank = layout.number(1);
      const Address tree = layout.address();
      read_sizes(layout, rank, 4);
      if (tree != nowhere) walk_tree(file_, tree, 8 + 8 * rank, std::bind_front(&Chunks::add_keyed, this));
    } else {
      const std::uint64_t flags = layout.number(1);
      const std::uint64_t rank = layout.number(1);
      read_sizes(layout, rank, layout.number(1));
      if (can_grow || (flags & 1) != 0) fail("its kind of chunks is not supported; `h5repack -l CONTI` changes it");
      read_in_order(layout);
    }
    if (std::ssize(done_) != element_count(grid_)) fail_as_unwritten();
    return array_;
  }

 private:
  /// The file counts an element's bytes as one more axis.
  void read_sizes(Cursor& layout, std::uint64_t rank, std::size_t width) {
    if (rank != array_.shape().size() + 1 || rank == 1) fail_as_damaged();
    for (const std::int64_t size : array_.shape()) {
      const std::uint64_t side = layout.number(width);
      if (side == 0 || side > max_elements) fail_as_damaged();
      grid_.push_back(ceil_div(size, chunk_.emplace_back(side)));
    }
    if (layout.number(width) != size_of(array_.type())) fail_as_damaged();
    chunk_bytes_ = element_count(chunk_) * size_of(array_.type());
  }

  void read_in_order(Cursor layout) {
    enum Index : std::uint8_t { single = 1, implicit = 2, fixed_array = 3 };
    const std::uint64_t kind = layout.number(1);
    Ints place(grid_.size());
    // Each has an address and, if it is filtered, a size and the filters that were left out.
    const auto add_next = [&](Address address, Cursor filtered) {
      const std::uint64_t size = filters_.empty() ? chunk_bytes_ : filtered.number(filtered.rest().size() - 4);
      add(place, address, size, filters_.empty() ? 0 : filtered.number(4));
      return next_index(place, grid_);
    };
    const Cursor parameters = layout.part(kind == fixed_array ? 1 : kind == single && !filters_.empty() ? 12 : 0);
    Address address = layout.address();
    if (address == nowhere) return;
    if (kind == fixed_array) {
      walk_fixed_array(file_, address, element_count(grid_),
                       [&](Cursor entry) { add_next(entry.at(0).address(), entry.at(sizeof(Address))); });
    } else if (kind == single || kind == implicit) {
      while (add_next(address, parameters) && kind == implicit) address += chunk_bytes_;
    } else {
      fail_as_damaged();
    }
  }

  void add_keyed(Cursor key, Address address) {
    const std::uint64_t size = key.number(4);
    const std::uint64_t left_out = key.number(4);
    Ints place;
    for (const std::int64_t side : chunk_) {
      const std::uint64_t start = key.number(8);
      if (start % side != 0 || start / side >= static_cast<std::uint64_t>(grid_[place.size()])) fail_as_damaged();
      place.push_back(static_cast<std::int64_t>(start / side));
    }
    add(place, address, size, left_out);
  }

  void add(const Ints& place, Address address, std::uint64_t size, std::uint64_t left_out) {
    if (address == nowhere) fail_as_unwritten();
    const std::string_view stored = file_.at(address).bytes(size);
    constexpr std::uint64_t bookkeeping = 256;
    spend(Resource::bytes, bookkeeping + (filters_.size() + 1) * std::max(size, chunk_bytes_));
    if (!done_.insert(place).second) fail_as_damaged();
    std::string bytes(stored);
    for (std::size_t index = filters_.size(); index-- > 0;) {
      if ((left_out >> index & 1) != 0) continue;
      if (filters_[index] == gzip) bytes = inflated(bytes, chunk_bytes_ + index * checksum_size);
      if (filters_[index] == shuffle) bytes = unshuffled(bytes, size_of(array_.type()));
      if (filters_[index] == fletcher32) bytes = without_checksum(bytes);
    }
    if (bytes.size() != chunk_bytes_) fail_as_damaged();
    copy_rows(bytes, place);
  }

  /// A chunk at an edge reaches past the array.
  void copy_rows(std::string_view bytes, const Ints& place) const {
    const Shape& shape = array_.shape();
    Shape inside(shape.size());
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      inside[axis] = std::min(chunk_[axis], shape[axis] - place[axis] * chunk_[axis]);
    }
    const std::size_t width = size_of(array_.type());
    const std::size_t row_bytes = std::exchange(inside.back(), 1) * width;
    Ints row(shape.size());
    do {
      std::int64_t from = 0;
      std::int64_t to = 0;
      for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        from = from * chunk_[axis] + row[axis];
        to = to * shape[axis] + place[axis] * chunk_[axis] + row[axis];
      }
      std::memcpy(&array_.bytes()[to * width], &bytes[from * width], row_bytes);
    } while (next_index(row, inside));
  }

  Cursor file_;
  std::vector<std::uint64_t> filters_;
  Tensor array_;
  Shape chunk_;
  Shape grid_;
  std::uint64_t chunk_bytes_ = 0;
  std::set<Ints> done_;
};

Tensor read_elements(const Cursor& file, const Tensor& whole_file, const Object& dataset, ElementType type) {
  enum Class : std::uint8_t { compact, contiguous, chunked };
  const auto [shape, can_grow] = read_dataspace(message_of(dataset, Message::dataspace));
  if (element_count(shape) == 0) return {type, shape};
  Cursor layout = message_of(dataset, Message::layout);
  const std::uint64_t version = layout.number(1);
  if (version < 3 || version > 5) fail("HDF5's layout of version {} is not supported", version);
  const std::uint64_t kind = layout.number(1);
  if (kind == chunked) return Chunks(file, dataset, type, shape).read(layout, version, can_grow);
  if (kind > chunked || dataset.messages.contains(Message::external_files)) fail_as_elsewhere();
  const Address address = kind == contiguous ? layout.address() : 0;
  if (address == nowhere) fail_as_unwritten();
  const std::uint64_t size = layout.number(kind == contiguous ? 8 : 2);
  if (size != element_count(shape) * size_of(type)) fail_as_damaged();
  const std::string_view bytes = (kind == contiguous ? file.at(address) : layout).bytes(size);
  return whole_file.region(bytes.data() - bytes_of(whole_file).data(), type, shape);
}

}  // namespace

Tensor read_dataset(const Cursor& file, const Tensor& whole_file, const Object& dataset) {
  const auto [type, is_big_endian] = read_datatype(message_of(dataset, Message::datatype));
  Tensor elements = read_elements(file, whole_file, dataset, type);
  if (!is_big_endian) return elements;
  elements = elements.clone();
  const std::size_t width = size_of(type);
  for (std::size_t index = 0; index < elements.size(); ++index) {
    std::ranges::reverse(elements.bytes().subspan(index * width, width));
  }
  return elements;
}

}  // namespace tercet::keras::hdf5
