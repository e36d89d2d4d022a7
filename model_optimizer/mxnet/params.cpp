#include "model_optimizer/mxnet/params.hpp"

#include "model_optimizer/common/byte_reader.hpp"
#include "tercet/plugin/fail.hpp"

namespace tercet::mxnet {
namespace {

constexpr std::uint64_t list_mark = 0x112;
/// An array starts with one of these, or, in the oldest files, with its rank.
enum Version : std::uint32_t { wide_sizes = 0xF993FAC8, storage_types = 0xF993FAC9, scalars = 0xF993FACA };

Tensor read_array(ByteReader& reader) {
  const auto first = reader.read<std::uint32_t>();
  const bool is_versioned = first >= wide_sizes && first <= scalars;
  if (is_versioned && first != wide_sizes && reader.read<std::int32_t>() != 0) fail("sparse arrays are not supported");
  const std::uint32_t rank = is_versioned ? reader.read<std::uint32_t>() : first;
  if (rank > max_rank) fail("the file is damaged: an array has {} axes", rank);
  if (rank == 0 && first != scalars) return {f32, {0}};
  Shape shape(rank);
  for (std::int64_t& size : shape) size = is_versioned ? reader.read<std::int64_t>() : reader.read<std::uint32_t>();
  reader.bytes(8);  // The device that it was on.
  const ElementType type = element_type(std::to_string(reader.read<std::int32_t>()));
  return reader.tensor(type == boolean ? u8 : type, shape).converted(type);
}

}  // namespace

Params parse_params(const Tensor& file) {
  ByteReader reader(file);
  if (reader.read<std::uint64_t>() != list_mark) fail("this is no .params file of MXNet 1");
  reader.bytes(8);
  std::vector<Tensor> arrays;
  for (auto count = reader.read<std::uint64_t>(); count > 0; --count) arrays.push_back(read_array(reader));
  if (reader.read<std::uint64_t>() != arrays.size()) fail("its arrays have no names");
  Params params;
  for (const Tensor& array : arrays) {
    std::string_view name = reader.bytes(reader.read<std::uint64_t>());
    if (name.starts_with("arg:") || name.starts_with("aux:")) name.remove_prefix(4);
    params.emplace(name, array);
  }
  return params;
}

ElementType element_type(std::string_view spelling) {
  static constexpr std::pair<std::string_view, ElementType> types[] = {
      {"float32", f32}, {"float64", f64}, {"float16", f16}, {"uint8", u8},
      {"int32", i32},   {"int8", i8},     {"int64", i64},   {"bool", boolean}};
  for (std::size_t number = 0; number < std::size(types); ++number) {
    if (spelling == types[number].first || spelling == std::to_string(number)) return types[number].second;
  }
  fail("element type {} is not supported", spelling);
}

}  // namespace tercet::mxnet
