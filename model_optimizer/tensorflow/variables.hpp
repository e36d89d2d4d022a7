#pragma once

#include "model_optimizer/tensorflow/source_model.hpp"

namespace tercet::tensorflow {

/// A SavedModel's variables, from the checkpoint in its folder `variables`. Files are opened when first needed.
class Variables {
 public:
  Variables(const SourceModel& model, const std::filesystem::path& model_file);

  /// The saved value of a variable's node in the model's own graph. Throws if it is missing or does not fit.
  Tensor value_of(const SourceNode& variable);

 private:
  void read_index();
  Tensor read(const std::string& key);

  const SourceModel* model_;
  /// What the names of the checkpoint's files start with. Empty for a model in memory.
  std::filesystem::path model_file_;
  std::string prefix_;
  /// The checkpoint's keys, by the names of the variables.
  std::unordered_map<std::string, std::string> keys_;
  std::unordered_map<std::string, std::string> entries_;
  std::unordered_map<std::int64_t, Tensor> shards_;
};

}  // namespace tercet::tensorflow
