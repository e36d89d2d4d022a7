#pragma once

#include <map>

#include "model_optimizer/onnx/source_model.hpp"
#include "tercet/plugin/importer.hpp"

namespace tercet::onnx {

/// A fault of the model's files, not of one layer: it ends the import at once.
struct DamagedModel {
  std::string message;
};

/// Reads stored tensors, and maps each file of external data once.
class Weights {
 public:
  explicit Weights(const ModelSource& source) : source_(&source) {}

  /// Shares the file's memory where it is aligned. Throws `Error` for a kind of tensor that is not supported, and
  /// `DamagedModel` if the elements are missing, or in a file outside the model's folder.
  Tensor load(const StoredTensor& stored);

 private:
  Tensor external_elements(const StoredTensor& stored, ElementType type);
  const Tensor& file_at(const std::string& location);

  const ModelSource* source_;
  std::map<std::string, Tensor> files_;
};

}  // namespace tercet::onnx
