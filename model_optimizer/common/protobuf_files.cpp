#include "model_optimizer/common/protobuf_files.hpp"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/message.h>
#include <google/protobuf/text_format.h>
#include <google/protobuf/wire_format_lite.h>

#include "model_optimizer/common/byte_reader.hpp"
#include "model_optimizer/common/network.hpp"
#include "tercet/plugin/fail.hpp"

namespace tercet {
namespace {

constexpr int max_nesting = 100;

struct FirstError : google::protobuf::io::ErrorCollector {
  void RecordError(int at, int /*column*/, absl::string_view message) override {
    if (!cause.empty()) return;
    line = at + 1;
    cause = message;
  }
  int line = 0;
  std::string cause;
};

void check_size(const Tensor& file) {
  if (file.size() > INT32_MAX) fail("the file is past protobuf's limit of 2 GiB");
}

/// Stops at any damage, which parsing then reports.
std::size_t count_fields(std::string_view message, std::span<const int> path) {
  using Wire = google::protobuf::internal::WireFormatLite;
  if (path.empty()) return 1;
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const std::uint8_t*>(message.data()),
                                                static_cast<int>(message.size()));
  std::size_t count = 0;
  for (int length = 0; count <= max_source_layers;) {
    const std::uint32_t tag = stream.ReadTag();
    if (tag != Wire::MakeTag(path.front(), Wire::WIRETYPE_LENGTH_DELIMITED)) {
      if (!Wire::SkipField(&stream, tag)) break;
    } else {
      if (!stream.ReadVarintSizeAsInt(&length) || !stream.Skip(length)) break;
      count += count_fields(message.substr(stream.CurrentPosition() - length, length), path.subspan(1));
    }
  }
  return count;
}

void check_count(std::size_t layers) {
  if (layers > max_source_layers) fail("the model is past the limit of {} layers", max_source_layers);
}

}  // namespace

void check_layer_count(const Tensor& file, std::initializer_list<int> path) {
  check_size(file);
  check_count(count_fields(bytes_of(file), path));
}

void check_layer_count(const Tensor& file, std::string_view key) {
  const std::string_view text = bytes_of(file);
  std::size_t count = 0;
  for (std::size_t place = text.find(key); place != text.npos; place = text.find(key, place + 1)) check_count(++count);
}

void parse_protobuf(const Tensor& file, google::protobuf::Message& message) {
  check_size(file);
  if (!message.ParsePartialFromString(bytes_of(file))) fail("the file is cut short or damaged");
}

void parse_protobuf_text(const Tensor& file, google::protobuf::Message& message) {
  check_size(file);
  FirstError error;
  google::protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.AllowUnknownField(true);
  parser.AllowPartialMessage(true);
  parser.SetRecursionLimit(max_nesting);
  if (!parser.ParseFromString(text_of(file), &message)) fail("line {}: {}", error.line, error.cause);
}

}  // namespace tercet
