#include "core/cache/archive.hpp"

#include <xxhash.h>

#include <algorithm>
#include <atomic>

#include "core/cache/records.hpp"
#include "tercet/files.hpp"
#include "tercet/plugin/axes.hpp"
#include "tercet/plugin/fail.hpp"
#include "tercet/plugin/memory.hpp"
#include "tercet/plugin/parallel.hpp"

namespace tercet::cache {
namespace {

using Bytes = Archive::Bytes;

constexpr std::string_view magic = "\x89TERCET\n";
constexpr std::int64_t format_version = 1;
constexpr std::size_t header_size = magic.size() + sizeof format_version;
/// The index's offset and checksum.
constexpr std::size_t footer_size = 2 * sizeof(std::int64_t);
constexpr std::size_t block_size = std::size_t{64} << 10U;

std::int64_t checksum_of(Bytes bytes) { return static_cast<std::int64_t>(XXH3_64bits(bytes.data(), bytes.size())); }

Bytes block_of(Bytes data, std::size_t block) {
  return data.subspan(block * block_size, std::min(block_size, data.size() - block * block_size));
}

/// Writes a file's data, and takes its checksums.
class BlockStream {
 public:
  explicit BlockStream(StagedFile& file) : file_(file) {}

  std::size_t size() const { return written_ + buffer_.size(); }

  void append(Bytes bytes) {
    while (!bytes.empty()) {
      const Bytes part = bytes.first(std::min(bytes.size(), write_size - buffer_.size()));
      buffer_ += text_of(part);
      release_mapped_pages(part);
      bytes = bytes.subspan(part.size());
      if (buffer_.size() == write_size) flush();
    }
  }

  void pad_to(std::size_t offset) { append(bytes_of(std::string(offset - size(), '\0'))); }

  void flush() {
    for (std::size_t block = 0; block * block_size < buffer_.size(); ++block) {
      checksums.push_back(checksum_of(block_of(bytes_of(buffer_), block)));
    }
    file_.write(buffer_);
    written_ += buffer_.size();
    buffer_.clear();
  }

  std::vector<std::int64_t> checksums;

 private:
  /// Written in whole huge pages, the file is cached in such, which map and stream as fast as anonymous ones.
  static constexpr std::size_t write_size = huge_page;

  StagedFile& file_;
  std::string buffer_;
  std::size_t written_ = 0;
};

}  // namespace

void ArchiveWriter::write(const std::filesystem::path& path) const {
  StagedFile file(path);
  BlockStream data(file);
  RecordWriter version;
  version.number(format_version);
  data.append(bytes_of(std::string(magic) + version.result()));

  RecordWriter index;
  index.number(std::ssize(sections_));
  for (const auto& [name, pieces] : sections_) {
    const std::size_t start = round_up(data.size(), memory_alignment);
    data.pad_to(start);
    for (const Piece& piece : pieces) {
      data.pad_to(start + piece.offset);
      data.append(piece.bytes.bytes());
    }
    index.text(name);
    index.number(start);
    index.number(data.size() - start);
  }
  data.flush();
  for (const std::int64_t checksum : data.checksums) index.number(checksum);

  RecordWriter footer;
  footer.number(data.size());
  footer.number(checksum_of(bytes_of(index.result())));
  file.write(index.result() + footer.result());
  file.commit();
}

bool is_archive(const Tensor& file) { return text_of(file.bytes()).starts_with(magic); }

Archive::Archive(Tensor file) : file_(std::move(file)) {
  const Bytes all = file_.bytes();
  if (!is_archive(file_)) fail("this is no exported model");
  if (all.size() < header_size + footer_size) fail("the file is cut short");
  if (const std::int64_t version = RecordReader(all.subspan(magic.size())).number(); version != format_version) {
    fail("the file has format version {}, and this Tercet reads version {}", version, format_version);
  }
  RecordReader footer(all.last(footer_size));
  const Bytes body = all.first(all.size() - footer_size);
  const auto data_size = static_cast<std::size_t>(footer.number());
  if (data_size > body.size() || footer.number() != checksum_of(body.subspan(data_size))) {
    fail("the file is cut short or damaged");
  }

  data_ = body.first(data_size);
  RecordReader index(body.subspan(data_size));
  for (std::size_t count = index.count(); count > 0; --count) {
    const std::string_view name = index.text();
    const std::size_t start = index.below(data_size + 1);
    if (start % memory_alignment != 0) fail("the file is damaged: a section is not aligned");
    sections_[name] = data_.subspan(start, index.below(data_size - start + 1));
  }
  checksums_.resize(ceil_div(data_size, block_size));
  for (std::int64_t& checksum : checksums_) checksum = index.number();
}

Tensor Archive::find(std::string_view name) const {
  const auto found = sections_.find(name);
  if (found == sections_.end()) return {};
  return file_.region(found->second.data() - data_.data(), u8, {std::ssize(found->second)});
}

Tensor Archive::find_whole(std::string_view name) const {
  const Tensor section = find(name);
  return are_whole({section.bytes()}) ? section : Tensor();
}

Tensor Archive::read(std::string_view name) const {
  Tensor section = find(name);
  if (!section) fail("the file has no section '{}'", name);
  check({section.bytes()});
  return section;
}

void Archive::check(const std::vector<Bytes>& parts) const {
  if (!are_whole(parts)) fail("the file is damaged: a checksum differs");
}

bool Archive::are_whole(const std::vector<Bytes>& parts) const {
  std::vector<std::size_t> blocks;
  for (const Bytes part : parts) {
    if (part.empty()) continue;
    const std::size_t start = part.data() - data_.data();
    for (std::size_t block = start / block_size; block * block_size < start + part.size(); ++block) {
      blocks.push_back(block);
    }
  }
  std::ranges::sort(blocks);
  blocks.erase(std::ranges::unique(blocks).begin(), blocks.end());

  constexpr std::int64_t blocks_per_task = 32;
  std::atomic<bool> damaged = false;
  for_ranges(std::ssize(blocks), blocks_per_task, [&](std::int64_t begin, std::int64_t end) {
    for (const std::size_t block : std::span(blocks).subspan(begin, end - begin)) {
      if (checksum_of(block_of(data_, block)) != checksums_[block]) damaged = true;
    }
  });
  return !damaged;
}

std::vector<Bytes> Archive::starting_with(std::string_view prefix) const {
  std::vector<Bytes> found;
  for (auto next = sections_.lower_bound(prefix); next != sections_.end() && next->first.starts_with(prefix); ++next) {
    found.push_back(next->second);
  }
  return found;
}

}  // namespace tercet::cache
