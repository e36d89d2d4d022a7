#pragma once

#include <map>

#include "tercet/plugin/attributes.hpp"
#include "tercet/tensor.hpp"

// The structure of an nnet3 file, binary or text.
namespace tercet::kaldi {

/// A run of tags such as <Dim>, each with its value. Getters throw, naming the tag, if it is missing or of another
/// kind.
class Fields {
 public:
  Fields(const Tensor& bytes, bool is_binary);

  bool has(std::string_view tag) const { return values_.contains(tag); }
  /// A positive integer.
  std::int64_t count(std::string_view tag) const;
  double real(std::string_view tag) const;
  double real(std::string_view tag, double fallback) const { return has(tag) ? real(tag) : fallback; }
  /// False if absent.
  bool flag(std::string_view tag) const;
  /// Pairs come one number after the other.
  Ints integers(std::string_view tag) const;
  /// Both are f32. Only a vector may be empty.
  Tensor vector(std::string_view tag) const;
  Tensor matrix(std::string_view tag) const;

 private:
  const Tensor& find(std::string_view tag) const;

  bool is_binary_;
  /// Bytes, but for a binary file's lists and matrices.
  std::map<std::string_view, Tensor, std::less<>> values_;
};

struct StoredComponent {
  /// Such as "TdnnComponent".
  std::string type;
  Tensor fields;
};

struct ModelFile {
  bool is_binary = false;
  /// One line for each node.
  std::string_view config{};
  std::map<std::string, StoredComponent> components{};
  /// What an acoustic model has after its network.
  Tensor appendix{};
};

/// Passes over a transition model. The result points into `file`.
ModelFile parse_model_file(const Tensor& file);

}  // namespace tercet::kaldi
