#pragma once

#include <map>
#include <string>
#include <vector>

#include "model_optimizer/keras/hdf5/cursor.hpp"
#include "tercet/tensor.hpp"

namespace tercet::keras::hdf5 {

/// The kinds of message in an object's header that are read.
enum class Message : std::uint16_t {
  dataspace = 0x01,
  link_info = 0x02,
  datatype = 0x03,
  link = 0x06,
  external_files = 0x07,
  layout = 0x08,
  filters = 0x0B,
  attribute = 0x0C,
  continuation = 0x10,
  symbol_table = 0x11,
  attribute_info = 0x15
};

struct Attribute {
  Cursor datatype, dataspace, elements;
};

/// A group or a dataset.
struct Object {
  /// A soft or an external link is `nowhere`.
  std::map<std::string_view, Address> members;
  std::map<std::string_view, Attribute> attributes;
  /// Those that describe a dataset.
  std::map<Message, Cursor> messages;
};

Object read_object(const Cursor& file, Address address);

struct Dataspace {
  Shape shape;
  bool can_grow = false;
};
Dataspace read_dataspace(Cursor message);

/// The elements of a dataset, in the type that they are stored in.
Tensor read_dataset(const Cursor& file, const Tensor& whole_file, const Object& dataset);

}  // namespace tercet::keras::hdf5
