#include "model_optimizer/keras/hdf5/indexes.hpp"

#include <bit>
#include <map>
#include <vector>

#include "tercet/plugin/axes.hpp"

namespace tercet::keras::hdf5 {
namespace {

using Visit = std::function<void(Cursor)>;

constexpr std::size_t checksum_size = 4;
constexpr std::uint64_t max_tree_depth = 16;

void walk_node(const Cursor& file, Address address, std::uint64_t parent_level, std::size_t key_size,
               const std::function<void(Cursor, Address)>& visit) {
  Cursor node = file.at(address).expect("TREE", 1);
  const std::uint64_t level = node.number(1);
  if (level >= parent_level) fail_as_damaged();
  std::uint64_t count = node.number(2);
  node.bytes(2 * sizeof(Address));  // Its siblings.
  for (; count > 0; --count) {
    const Cursor key = node.part(key_size);
    if (level == 0) {
      visit(key, node.address());
    } else {
      walk_node(file, node.address(), level, key_size, visit);
    }
  }
}

/// A B-tree of version 2.
class RecordTree {
 public:
  RecordTree(const Cursor& file, Address address) : file_(file) {
    Cursor header = file.at(address).expect("BTHD", 2);
    const std::uint64_t node_size = header.number(4);
    record_size_ = header.number(2);
    depth_ = header.number(2);
    header.bytes(2);
    root_ = header.address();
    root_count_ = header.number(2);
    if (record_size_ == 0 || depth_ > max_tree_depth) fail_as_damaged();

    // A pointer to a child has the child's number of records and that of all below it, each just wide enough.
    constexpr std::uint64_t frame_size = 6 + checksum_size;
    const auto width_of = [](std::uint64_t most) -> std::size_t { return ceil_div(std::bit_width(most), 8); };
    std::uint64_t most_below = (node_size - frame_size) / record_size_;
    count_width_ = width_of(most_below);
    while (total_widths_.size() < depth_) {
      const std::uint64_t pointer_size = sizeof(Address) + count_width_ + total_widths_.back();
      const std::uint64_t most = (node_size - frame_size - pointer_size) / (record_size_ + pointer_size);
      most_below = (most + 1) * most_below + most;
      total_widths_.push_back(width_of(most_below));
    }
  }

  /// In no order.
  void walk(const Visit& visit) const {
    if (root_count_ > 0) walk(root_, root_count_, depth_, visit);
  }

 private:
  void walk(Address address, std::uint64_t count, std::uint64_t depth, const Visit& visit) const {
    Cursor node = file_.at(address).expect(depth == 0 ? "BTLF" : "BTIN", 2);
    for (std::uint64_t index = 0; index < count; ++index) visit(node.part(record_size_));
    for (std::uint64_t index = 0; depth > 0 && index <= count; ++index) {
      const Address child = node.address();
      walk(child, node.number(count_width_), depth - 1, visit);
      node.bytes(total_widths_[depth - 1]);
    }
  }

  Cursor file_;
  std::uint64_t record_size_ = 0;
  std::uint64_t depth_ = 0;
  Address root_ = nowhere;
  std::uint64_t root_count_ = 0;
  std::size_t count_width_ = 0;
  /// By the child's depth.
  std::vector<std::size_t> total_widths_{0};
};

class FractalHeap {
 public:
  FractalHeap(const Cursor& file, Address address) : file_(file) {
    Cursor header = file.at(address).expect("FRHP", 1);
    id_size_ = header.number(2);
    const bool has_filters = header.number(2) != 0;
    header.bytes(13);
    const Address huge_tree = header.address();
    header.bytes(80);  // Statistics, and where there is room.
    columns_ = header.number(2);
    first_block_size_ = header.number(8);
    max_direct_size_ = header.number(8);
    offset_width_ = (header.number(2) + 7) / 8;
    header.bytes(2);
    root_ = header.address();
    is_root_direct_ = header.number(2) == 0;
    if (has_filters || columns_ == 0 || first_block_size_ == 0 || first_block_size_ > max_direct_size_ ||
        offset_width_ > 6) {
      fail_as_damaged();
    }
    if (huge_tree == nowhere) return;
    RecordTree(file, huge_tree).walk([&](Cursor record) {
      const Address start = record.address();
      const Cursor object = file.at(start).part(record.number(8));
      huge_objects_[record.number(8)] = object;
    });
  }

  /// The object whose ID `record` starts with.
  Cursor find(Cursor record) const {
    Cursor id = record.part(id_size_);
    const std::uint64_t kind = id.number(1) >> 4U;
    if (kind == 0) {
      const std::uint64_t offset = id.number(offset_width_);
      return managed_object(offset).part(id.number(id.rest().size()));
    }
    const auto found = huge_objects_.find(id.number(id.rest().size()));
    if (kind != 1 || found == huge_objects_.end()) fail_as_damaged();
    return found->second;
  }

 private:
  /// An indirect block is a table of blocks, whose size doubles with each row after the second. Those past
  /// `max_direct_size_` are indirect in turn, so each step down at least halves the offset.
  Cursor managed_object(std::uint64_t offset) const {
    Address block = root_;
    for (bool is_direct = is_root_direct_; !is_direct;) {
      std::uint64_t row = 0;
      std::uint64_t size = first_block_size_;
      for (; offset / size >= columns_; size *= row++ == 0 ? 1 : 2) offset -= columns_ * size;
      const Cursor table = file_.at(block).expect("FHIB", 1 + sizeof(Address) + offset_width_);
      block = table.at((row * columns_ + offset / size) * sizeof(Address)).address();
      offset %= size;
      is_direct = size <= max_direct_size_;
    }
    return file_.at(block).at(offset);
  }

  Cursor file_;
  std::size_t id_size_ = 0;
  std::size_t offset_width_ = 0;
  std::uint64_t columns_ = 0;
  std::uint64_t first_block_size_ = 0;
  std::uint64_t max_direct_size_ = 0;
  Address root_ = nowhere;
  bool is_root_direct_ = true;
  std::map<std::uint64_t, Cursor> huge_objects_;
};

}  // namespace

void walk_tree(const Cursor& file, Address root, std::size_t key_size,
               const std::function<void(Cursor, Address)>& visit) {
  walk_node(file, root, max_tree_depth, key_size, visit);
}

void walk_dense_storage(const Cursor& file, Address heap, Address tree, std::size_t id_offset, const Visit& visit) {
  const FractalHeap messages(file, heap);
  RecordTree(file, tree).walk([&](Cursor record) { visit(messages.find(record.at(id_offset))); });
}

void walk_fixed_array(const Cursor& file, Address header, std::uint64_t count, const Visit& visit) {
  Cursor fields = file.at(header).expect("FAHD", 2);
  const std::uint64_t entry_size = fields.number(1);
  const std::uint64_t page_bits = fields.number(1);
  if (fields.number(8) != count || page_bits > 32) fail_as_damaged();
  const std::uint64_t page = std::uint64_t{1} << page_bits;
  Cursor entries = file.at(fields.address()).expect("FADB", 2 + sizeof(Address));
  // A long array has a bit for each page, which says whether it was written, and a checksum after each.
  const bool has_pages = count > page;
  const std::string_view written = entries.bytes(has_pages ? ceil_div(ceil_div(count, page), 8) : 0);
  for (std::uint64_t index = 0; index < count; ++index) {
    if (has_pages && index % page == 0) {
      if ((written[index / page / 8] & (0x80 >> (index / page % 8))) == 0) return;
      entries.bytes(checksum_size);
    }
    visit(entries.part(entry_size));
  }
}

}  // namespace tercet::keras::hdf5
