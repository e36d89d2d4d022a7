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

/// Throws if a binary message has more layers than the limit, much sooner than parsing would. `path` has the numbers of
/// the fields that lead to them.
void check_layer_count(const Tensor& file, std::initializer_list<int> path);

/// Likewise for text, in which each layer has `key` once.
void check_layer_count(const Tensor& file, std::string_view key);

}  // namespace tercet
