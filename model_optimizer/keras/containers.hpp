#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tercet/tensor.hpp"

// The two kinds of file that Keras keeps a model in. Both are read from memory.
namespace tercet::keras {

/// One file of a zip archive, or null if there is none of that name. Throws if the archive is damaged.
Tensor unzip(const Tensor& archive, const std::string& name);

/// Nothing in it is followed to another file. Every function throws if the file is damaged.
class Hdf5File {
 public:
  explicit Hdf5File(const Tensor& bytes);
  Hdf5File(const Hdf5File&) = delete;
  Hdf5File& operator=(const Hdf5File&) = delete;
  ~Hdf5File();

  bool has(const std::string& path) const;
  std::size_t member_count(const std::string& group) const;
  /// An attribute that is a text or a list of them. None if it is absent.
  std::optional<std::vector<std::string>> texts(const std::string& group, const std::string& attribute) const;
  /// As f64 if it is stored so, and else as f32.
  Tensor array(const std::string& path) const;

 private:
  struct Open;
  std::unique_ptr<Open> open_;
};

}  // namespace tercet::keras
