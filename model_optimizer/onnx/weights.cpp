#include "model_optimizer/onnx/weights.hpp"

#include <charconv>

#include "model_optimizer/onnx/element_types.hpp"
#include "tercet/plugin/fail.hpp"
#include "tercet/plugin/model_folder.hpp"

namespace tercet::onnx {
namespace {

std::size_t parse_byte_count(std::string_view key, const std::string& text) {
  std::size_t count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc() || end != text.data() + text.size()) fail("its {} '{}' is not a number of bytes", key, text);
  return count;
}

void check_length(const StoredTensor& stored, ElementType type, std::size_t length) {
  const std::size_t needed = element_count(stored.shape) * size_of(type);
  if (length != needed) fail("its shape {} needs {} bytes, but it has {}", to_string(stored.shape), needed, length);
}

}  // namespace

Tensor Weights::load(const StoredTensor& stored) {
  if (stored.sparse) fail("sparse tensors, such as '{}', are not supported", stored.name);
  const ElementType type = element_type(stored.type);
  // A file's booleans may be any byte.
  const ElementType stored_type = type == boolean ? u8 : type;
  try {
    check_limits(to_partial(stored.shape));
    if (stored.external) return external_elements(stored, stored_type).converted(type);
    check_length(stored, type, stored.bytes.size());
    return stored.bytes.region(0, stored_type, stored.shape).converted(type);
  } catch (const std::runtime_error& error) {
    throw DamagedModel{"tensor '" + stored.name + "': " + error.what()};
  }
}

Tensor Weights::external_elements(const StoredTensor& stored, ElementType type) {
  const std::size_t offset = stored.offset.empty() ? 0 : parse_byte_count("offset", stored.offset);
  if (!stored.length.empty()) check_length(stored, type, parse_byte_count("length", stored.length));
  const Tensor& file = file_at(stored.location);
  try {
    return file.region(offset, type, stored.shape);
  } catch (...) {
    rethrow_with_context(source_->weights ? source_->weights_name : stored.location);
  }
}

const Tensor& Weights::file_at(const std::string& location) {
  if (files_.contains(location)) return files_.at(location);
  if (source_->weights) {
    if (!files_.empty()) {
      fail("one weights file was given, but the model has both '{}' and '{}'", files_.begin()->first, location);
    }
    return files_[location] = source_->weights;
  }
  if (source_->path.empty()) fail("it is in '{}', so a model in memory needs that file's bytes as weights", location);
  if (location.empty() || location.find('\0') != std::string::npos) fail("its external data has no usable location");
  return files_[location] = map_in_folder(source_->path, location);
}

}  // namespace tercet::onnx
