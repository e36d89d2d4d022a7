#pragma once

#include <optional>

#include "model_optimizer/keras/hdf5/objects.hpp"

namespace tercet::keras {

/// Reads the groups, texts and arrays of an HDF5 file in memory. The HDF5 library is not used, since it trusts its
/// input. Nothing is followed to another file. Every function throws if the file is damaged.
class Hdf5File {
 public:
  explicit Hdf5File(const Tensor& bytes);

  bool has(const std::string& path) const;
  std::size_t member_count(const std::string& group) const;
  /// An attribute that is a text or a list of them. None if it is absent.
  std::optional<std::vector<std::string>> texts(const std::string& group, const std::string& attribute) const;
  /// As f64 if its elements have 8 bytes, and else as f32.
  Tensor array(const std::string& path) const;

 private:
  const hdf5::Object& object_at(hdf5::Address address) const;
  /// Null if there is none.
  const hdf5::Object* find(std::string_view path) const;
  const hdf5::Object& required(const std::string& path) const;
  /// The text of variable length whose place `reference` reads next.
  std::string_view heap_text(hdf5::Cursor& reference) const;

  Tensor bytes_;
  /// From the superblock on, which is where addresses count from.
  hdf5::Cursor file_;
  hdf5::Address root_ = 0;
  mutable std::map<hdf5::Address, hdf5::Object> objects_;
  mutable std::map<hdf5::Address, std::map<std::uint64_t, std::string_view>> text_heaps_;
};

}  // namespace tercet::keras
