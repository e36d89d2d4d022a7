// Reads protobuf's binary form field by field: forks of Caffe agree only on the few numbers here, and large blobs are
// then copied once at most.
#include "model_optimizer/caffe/caffemodel.hpp"

#include "model_optimizer/common/byte_reader.hpp"
#include "tercet/plugin/fail.hpp"

namespace tercet::caffe {
namespace {

struct Field {
  std::uint64_t number = 0;
  std::uint64_t integer = 0;
  /// Null for an integer.
  Tensor bytes{};
};

Field next_field(ByteReader& reader) {
  const std::uint64_t tag = reader.varint();
  Field field{tag >> 3};
  if (field.number == 0) fail("the file is damaged, or is no caffemodel");
  switch (tag & 7) {
    case 0: field.integer = reader.varint(); break;
    case 1: field.bytes = reader.tensor(u8, {8}); break;
    case 2: field.bytes = reader.tensor(u8, {static_cast<std::int64_t>(reader.varint() & (max_elements - 1))}); break;
    case 5: field.bytes = reader.tensor(u8, {4}); break;
    default: fail("the file is damaged, or is no caffemodel");
  }
  return field;
}

/// Where the three generations of Caffe's layer message keep a name and blobs.
struct LayerFields {
  std::uint64_t name, blobs;
};
constexpr LayerFields current_fields{1, 7};
constexpr LayerFields v1_fields{4, 6};
constexpr LayerFields v0_fields{1, 50};

void read_layer(const Tensor& message, const LayerFields& fields, std::string& name, Blobs& blobs) {
  for (ByteReader reader(message); !reader.rest().empty();) {
    const Field field = next_field(reader);
    if (!field.bytes) continue;
    if (field.number == fields.name) name = bytes_of(field.bytes);
    if (field.number == fields.blobs) blobs.push_back(field.bytes);
    if (&fields == &v1_fields && field.number == 1) read_layer(field.bytes, v0_fields, name, blobs);
  }
}

Shape decode_shape(const Tensor& message) {
  Shape shape;
  for (ByteReader reader(message); !reader.rest().empty();) {
    const Field field = next_field(reader);
    if (!field.bytes) shape.push_back(static_cast<std::int64_t>(field.integer));
    for (ByteReader packed(field.bytes); !packed.rest().empty() && shape.size() <= max_rank;) {
      shape.push_back(static_cast<std::int64_t>(packed.varint()));
    }
  }
  return shape;
}

/// The last two are NVIDIA's.
enum BlobField : std::uint8_t { num = 1, width = 4, floats = 5, shape = 7, doubles = 8, raw_type = 10, raw_data = 12 };

}  // namespace

std::unordered_map<std::string, std::deque<Blobs>> index_caffemodel(const Tensor& file) {
  if (bytes_of(file).starts_with("\x89HDF")) fail("weights in HDF5 are not supported; save a binary .caffemodel");
  std::unordered_map<std::string, std::deque<Blobs>> layers;
  for (ByteReader reader(file); !reader.rest().empty();) {
    const Field field = next_field(reader);
    if (field.number != 100 && field.number != 2) continue;
    std::string name;
    Blobs blobs;
    read_layer(field.bytes, field.number == 100 ? current_fields : v1_fields, name, blobs);
    if (!blobs.empty()) layers[name].push_back(std::move(blobs));
  }
  return layers;
}

Tensor decode_blob(const Tensor& encoded) {
  Shape sizes;
  ElementType type = f32;
  Tensor data(u8, {0});
  // A writer that does not pack its numbers gives each a field.
  std::string joined;
  for (ByteReader reader(encoded); !reader.rest().empty();) {
    const Field field = next_field(reader);
    if (field.number >= num && field.number <= width) {
      sizes.resize(4);
      sizes[field.number - num] = static_cast<std::int64_t>(field.integer);
    } else if (field.number == shape) {
      sizes = decode_shape(field.bytes);
    } else if (field.number == raw_type) {
      if (field.integer > 2) fail("a blob holds integers");
      type = field.integer == 0 ? f64 : field.integer == 1 ? f32 : f16;
    } else if (field.bytes && (field.number == floats || field.number == doubles || field.number == raw_data)) {
      if (field.number == doubles) type = f64;
      joined += bytes_of(data);
      data = field.bytes;
    }
  }
  if (!joined.empty()) {
    joined += bytes_of(data);
    data = Tensor::copy_of(u8, {std::ssize(joined)}, joined.data());
  }
  check_limits(to_partial(sizes));
  if (element_count(sizes) * size_of(type) != data.size()) {
    fail("a blob of shape {} holds {} numbers", to_string(sizes), data.size() / size_of(type));
  }
  return data.region(0, type, sizes).converted(f32);
}

}  // namespace tercet::caffe
