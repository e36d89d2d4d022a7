#include "model_optimizer/common/protobuf_files.hpp"

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/message.h>
#include <google/protobuf/text_format.h>

#include "model_optimizer/common/byte_reader.hpp"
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

}  // namespace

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
