#include "model_optimizer/keras/hdf5/objects.hpp"

#include <deque>

#include "model_optimizer/keras/hdf5/indexes.hpp"
#include "tercet/plugin/axes.hpp"
#include "tercet/plugin/budget.hpp"
#include "tercet/plugin/fail.hpp"

namespace tercet::keras::hdf5 {
namespace {

constexpr std::uint64_t is_shared = 2;

std::string_view up_to_zero(std::string_view text) {
  const std::string_view name = text.substr(0, text.find('\0'));
  spend(Resource::steps, name.size());
  return name;
}

class ObjectReader {
 public:
  explicit ObjectReader(const Cursor& file) : file_(file) {}

  Object read(Cursor header) && {
    is_second_version_ = header.rest().starts_with("OHDR");
    if (is_second_version_) {
      const std::uint64_t flags = header.expect("OHDR\x02", 0).number(1);
      order_width_ = (flags & 0x04) != 0 ? 2 : 0;
      header.bytes(((flags & 0x20) != 0 ? 16 : 0) + ((flags & 0x10) != 0 ? 4 : 0));  // Times, and thresholds.
      blocks_.push_back(header.part(header.number(1U << (flags & 3))));
    } else {
      const std::uint64_t size = header.expect("\x01", 7).number(4);
      blocks_.push_back(header.at(4).part(size));
    }
    for (; !blocks_.empty(); blocks_.pop_front()) read_block(blocks_.front());
    return std::move(object_);
  }

 private:
  void read_block(Cursor block) {
    const std::size_t kind_width = is_second_version_ ? 1 : 2;
    const std::size_t filling = is_second_version_ ? order_width_ : 3;
    while (block.rest().size() >= kind_width + 3 + filling) {
      const auto kind = static_cast<Message>(block.number(kind_width));
      const std::uint64_t size = block.number(2);
      const std::uint64_t flags = block.number(1);
      block.bytes(filling);
      read_message(kind, block.part(size), flags);
    }
  }

  void read_message(Message kind, Cursor message, std::uint64_t flags) {
    if ((flags & is_shared) != 0) fail("HDF5's shared messages and named types are not supported");
    switch (kind) {
      case Message::continuation: return add_block(message);
      case Message::symbol_table: return read_symbol_table(message);
      case Message::link: return read_link(message);
      case Message::attribute: return read_attribute(message);
      case Message::link_info: return read_dense(message, 8, 4, &ObjectReader::read_link);
      case Message::attribute_info: return read_dense(message, 2, 0, &ObjectReader::read_attribute);
      default: object_.messages[kind] = message;
    }
  }

  void add_block(Cursor message) {
    const Address address = message.address();
    Cursor block = file_.at(address).part(message.number(8));
    // Between a signature and a checksum.
    if (is_second_version_) block = block.expect("OCHK", 0).part(block.rest().size() - 4);
    blocks_.push_back(block);
  }

  void read_dense(Cursor info, std::size_t order_width, std::size_t id_offset, void (ObjectReader::*add)(Cursor)) {
    if ((info.at(1).number(1) & 1) != 0) info.bytes(order_width);
    info.bytes(2);
    const Address heap = info.address();
    if (heap != nowhere) walk_dense_storage(file_, heap, info.address(), id_offset, std::bind_front(add, this));
  }

  void read_symbol_table(Cursor message) {
    const Address tree = message.address();
    Cursor heap = file_.at(message.address()).expect("HEAP", 4);
    const std::uint64_t size = heap.number(8);
    const Cursor names = file_.at(heap.at(8).address()).part(size);
    walk_tree(file_, tree, 8, [&](Cursor /*key*/, Address child) {
      Cursor node = file_.at(child).expect("SNOD", 2);
      for (std::uint64_t count = node.number(2); count > 0; --count) {
        Cursor entry = node.part(40);
        const std::string_view name = up_to_zero(names.at(entry.number(8)).rest());
        const Address address = entry.address();
        const bool is_soft = entry.number(4) == 2;
        object_.members[name] = is_soft ? nowhere : address;
      }
    });
  }

  void read_link(Cursor message) {
    const std::uint64_t flags = message.expect("\x01", 0).number(1);
    const bool is_hard = (flags & 0x08) == 0 || message.number(1) == 0;
    message.bytes(((flags & 0x04) != 0 ? 8 : 0) + ((flags & 0x10) != 0 ? 1 : 0));  // Its order, and its encoding.
    const std::string_view name = up_to_zero(message.bytes(message.number(1U << (flags & 3))));
    object_.members[name] = is_hard ? message.address() : nowhere;
  }

  void read_attribute(Cursor message) {
    const std::uint64_t version = message.number(1);
    Cursor sizes = message.at(1).part(6);
    message.bytes(version == 3 ? 8 : 7);
    const auto next = [&] { return message.part(round_up(sizes.number(2), version == 1 ? 8 : 1)); };
    const std::string_view name = up_to_zero(next().rest());
    object_.attributes[name] = {next(), next(), message};
  }

  Cursor file_;
  bool is_second_version_ = false;
  std::size_t order_width_ = 0;
  std::deque<Cursor> blocks_;
  Object object_;
};

}  // namespace

Object read_object(const Cursor& file, Address address) { return ObjectReader(file).read(file.at(address)); }

Dataspace read_dataspace(Cursor message) {
  const std::uint64_t version = message.number(1);
  Dataspace space{Shape(message.number(1))};
  const bool has_maxima = (message.number(1) & 1) != 0;
  const bool is_null = message.bytes(version == 1 ? 5 : 1) == "\x02";
  if (is_null) return {{0}};
  for (std::int64_t& size : space.shape) size = static_cast<std::int64_t>(message.number(8));
  check_limits(to_partial(space.shape));
  for (const std::int64_t size : space.shape) {
    if (has_maxima && static_cast<std::int64_t>(message.number(8)) != size) space.can_grow = true;
  }
  return space;
}

}  // namespace tercet::keras::hdf5
