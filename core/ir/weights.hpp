#pragma once

#include <functional>
#include <map>
#include <optional>
#include <pugixml.hpp>

#include "tercet/files.hpp"
#include "tercet/plugin/importer.hpp"

// The .bin, and the record of its size and digest in the XML.
namespace tercet::ir {

std::filesystem::path weights_path(const std::filesystem::path& xml_path);

class WeightsReader {
 public:
  /// The file is opened only when needed, since a model may have no constants.
  WeightsReader(const ModelSource& source, pugi::xml_node net) : source_(&source), net_(net) {}

  /// Shares the file's memory where it can.
  Tensor read(std::int64_t offset, ElementType type, const Shape& shape);
  /// Throws if anything was read, and the XML says that it was saved with other weights.
  void check_record() const;

 private:
  void open();

  const ModelSource* source_;
  pugi::xml_node net_;
  Tensor bytes_;
  std::string name_;
};

class WeightsWriter {
 public:
  struct Block {
    Tensor tensor;
    std::size_t offset;
  };

  /// The offset that the tensor will have. Tensors with equal bytes share one.
  std::size_t place(const Tensor& tensor);
  /// Writes all that was placed, and adds the record to `net`.
  void write(StagedFile& file, pugi::xml_node net, const std::function<void(double)>& progress) const;
  /// In the order of their offsets.
  const std::vector<Block>& blocks() const { return blocks_; }

 private:
  std::size_t add_block(const Tensor& tensor);

  std::vector<Block> blocks_;
  /// Large blocks by a digest of their first bytes. Each is read whole, and moves on to `blocks_by_digest_`, only when
  /// another starts alike.
  std::map<std::uint64_t, std::optional<std::size_t>> unread_blocks_;
  std::multimap<std::uint64_t, std::size_t> blocks_by_digest_;
  std::size_t size_ = 0;
};

}  // namespace tercet::ir
