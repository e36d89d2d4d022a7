#pragma once

#include <deque>
#include <string>
#include <unordered_map>

#include "tercet/tensor.hpp"

namespace tercet::caffe {

/// The encoded blobs of one layer.
using Blobs = std::vector<Tensor>;

/// The layers of a .caffemodel that have blobs, by name. Those of one name are in the file's order.
std::unordered_map<std::string, std::deque<Blobs>> index_caffemodel(const Tensor& file);

/// As f32.
Tensor decode_blob(const Tensor& encoded);

}  // namespace tercet::caffe
