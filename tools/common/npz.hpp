#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "tercet/files.hpp"
#include "tools/common/npy.hpp"

struct zip;

// NumPy's ZIP archive of named arrays. Errors give the cause alone.
namespace tercet::apps {

class NpzReader {
 public:
  explicit NpzReader(Tensor file);

  /// The arrays' names, without ".npy".
  std::vector<std::string> names() const;
  /// Reads the array at this place in `names`.
  Tensor read(std::size_t index, const ArrayCheck& check) const;

 private:
  Tensor file_;
  std::shared_ptr<zip> archive_;
};

using NamedTensors = std::vector<std::pair<std::string, Tensor>>;

/// Stores the arrays uncompressed. The same arrays give the same bytes.
void write_npz(const NamedTensors& arrays, StagedFile& file);

}  // namespace tercet::apps
