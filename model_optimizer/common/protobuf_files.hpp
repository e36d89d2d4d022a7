#pragma once

#include "tercet/tensor.hpp"

namespace google::protobuf {
class Message;
}

namespace tercet {

/// Both throw if the file is damaged, or past protobuf's limit of 2 GiB. Fields that the schema lacks are passed over.
void parse_protobuf(const Tensor& file, google::protobuf::Message& message);
/// A message names the line.
void parse_protobuf_text(const Tensor& file, google::protobuf::Message& message);

}  // namespace tercet
