#include "model_optimizer/keras/hdf5/file.hpp"

#include <ranges>

#include "model_optimizer/common/byte_reader.hpp"
#include "tercet/plugin/axes.hpp"
#include "tercet/plugin/budget.hpp"
#include "tercet/plugin/fail.hpp"

namespace tercet::keras {

using hdf5::Address;
using hdf5::Cursor;

namespace {

constexpr std::string_view signature = "\x89HDF\r\n\x1a\n";

/// A block of the user's may come first, whose size is a power of two.
Cursor find_superblock(std::string_view bytes) {
  for (std::size_t start = 0; start < bytes.size(); start = std::max<std::size_t>(2 * start, 512)) {
    if (bytes.substr(start).starts_with(signature)) return Cursor(bytes.substr(start));
  }
  fail("the file is cut short or damaged, or is no HDF5 file");
}

}  // namespace

Hdf5File::Hdf5File(const Tensor& bytes) : bytes_(bytes), file_(find_superblock(bytes_of(bytes))) {
  Cursor superblock = file_.at(signature.size());
  const std::uint64_t version = superblock.number(1);
  if (version > 3) fail("HDF5's superblock of version {} is not supported", version);
  const bool is_old = version < 2;
  superblock.bytes(is_old ? 4 : 0);
  if (superblock.bytes(2) != "\x08\x08") fail("the file is damaged, or its addresses do not have 8 bytes");
  superblock.bytes((is_old ? 9 + 4 * version : 1) + 2 * sizeof(Address));
  if (superblock.address() > bytes.size()) hdf5::fail_as_damaged();
  root_ = superblock.at(is_old ? 2 * sizeof(Address) : 0).address();
}

const hdf5::Object& Hdf5File::object_at(Address address) const {
  const auto found = objects_.find(address);
  return found != objects_.end() ? found->second : objects_[address] = hdf5::read_object(file_, address);
}

const hdf5::Object* Hdf5File::find(std::string_view path) const {
  spend(Resource::steps, path.size());
  const hdf5::Object* object = &object_at(root_);
  for (const auto part : std::views::split(path, '/')) {
    const std::string_view name(part.begin(), part.end());
    if (name.empty() || name == ".") continue;
    const auto member = object->members.find(name);
    if (member == object->members.end()) return nullptr;
    if (member->second == hdf5::nowhere)
      fail("'{}' is a link, which is refused", std::string(path.begin(), part.end()));
    object = &object_at(member->second);
  }
  return object;
}

const hdf5::Object& Hdf5File::required(const std::string& path) const {
  const hdf5::Object* const object = find(path);
  if (object == nullptr) fail("the file has no '{}'", path);
  return *object;
}

bool Hdf5File::has(const std::string& path) const { return find(path) != nullptr; }

std::size_t Hdf5File::member_count(const std::string& group) const { return required(group).members.size(); }

std::string_view Hdf5File::heap_text(Cursor& reference) const {
  const std::uint64_t length = reference.number(4);
  const Address address = reference.address();
  const std::uint64_t number = reference.number(4);
  if (length == 0 || address == 0) return {};
  const auto [texts, is_new] = text_heaps_.try_emplace(address);
  if (is_new) {
    // The heap and each entry have a header of 16 bytes that ends with a size. Entry 0 is the free space at the end.
    Cursor heap = file_.at(address).part(file_.at(address).expect("GCOL", 4).number(8)).at(16);
    while (heap.rest().size() >= 16) {
      Cursor header = heap.part(16);
      const std::uint64_t entry = header.number(2);
      if (entry == 0) break;
      const std::string_view text = texts->second[entry] = heap.bytes(header.at(6).number(8));
      heap.bytes(round_up(std::ssize(text), 8) - text.size());
    }
  }
  return Cursor(texts->second[number]).bytes(length);
}

std::optional<std::vector<std::string>> Hdf5File::texts(const std::string& group, const std::string& attribute) const {
  enum Class : std::uint8_t { fixed_text = 3, variable_length = 9 };
  const auto& attributes = required(group).attributes;
  const auto found = attributes.find(attribute);
  if (found == attributes.end()) return std::nullopt;
  auto [datatype, dataspace, elements] = found->second;
  std::vector<std::string> list;
  try {
    for (std::int64_t count = element_count(hdf5::read_dataspace(dataspace).shape); count > 0; --count) {
      const std::uint64_t kind = datatype.at(0).number(1) & 15;
      const std::uint64_t width = datatype.at(4).number(4);
      if ((kind != fixed_text && kind != variable_length) || width == 0) fail("it holds no text");
      const std::string_view text = kind == fixed_text ? elements.bytes(width) : heap_text(elements);
      spend(Resource::bytes, sizeof(std::string) + text.size());
      list.emplace_back(text.substr(0, text.find('\0')));
    }
  } catch (...) {
    rethrow_with_context("'" + attribute + "' of '" + group + "'");
  }
  return list;
}

Tensor Hdf5File::array(const std::string& path) const {
  const hdf5::Object& dataset = required(path);
  try {
    const Tensor elements = hdf5::read_dataset(file_, bytes_, dataset);
    return elements.converted(size_of(elements.type()) == 8 ? f64 : f32);
  } catch (...) {
    rethrow_with_context("'" + path + "'");
  }
}

}  // namespace tercet::keras
