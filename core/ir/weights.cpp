#include "core/ir/weights.hpp"

#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <thread>
#include <utility>

#include "tercet/plugin/axes.hpp"
#include "tercet/plugin/fail.hpp"
#include "tercet/plugin/memory.hpp"
#include "tercet/plugin/model_folder.hpp"
#include "tercet/plugin/text.hpp"

namespace tercet::ir {
namespace {

/// Attributes of the model's <rt_info>. OpenVINO keeps that element's children when it saves a model again with a new
/// .bin, but not its attributes, so the record never outlives the weights that it describes.
constexpr const char* size_key = "tercet_bin_size";
constexpr const char* digest_key = "tercet_bin_xxh3";

std::uint64_t digest_of(const Tensor& tensor) { return XXH3_64bits(tensor.bytes().data(), tensor.bytes().size()); }
std::string digest_text(std::uint64_t digest) { return fmt::format("{:016x}", digest); }

/// Smaller pieces are gathered, to save system calls.
constexpr std::size_t least_write = std::size_t{64} << 10U;

/// The bytes of the file, in pieces small enough to report progress between them.
std::vector<std::span<const std::byte>> pieces_of(const std::vector<WeightsWriter::Block>& blocks) {
  constexpr std::size_t step = std::size_t{16} << 20U;
  static constexpr std::array<std::byte, memory_alignment> zeros{};
  std::vector<std::span<const std::byte>> pieces;
  std::size_t end = 0;
  for (const auto& [tensor, offset] : blocks) {
    if (offset > end) pieces.push_back(std::span(zeros).first(offset - end));
    const std::span<const std::byte> bytes = tensor.bytes();
    for (std::size_t start = 0; start < bytes.size(); start += step) {
      pieces.push_back(bytes.subspan(start, std::min(step, bytes.size() - start)));
    }
    end = offset + bytes.size();
  }
  return pieces;
}

}  // namespace

std::filesystem::path weights_path(const std::filesystem::path& xml_path) {
  return std::filesystem::path(xml_path).replace_extension(".bin");
}

void WeightsReader::open() {
  if (source_->weights) {
    name_ = source_->weights_name;
    bytes_ = source_->weights;
    return;
  }
  if (source_->path.empty()) fail("the model needs weights, but none were given");
  std::filesystem::path path = weights_path(source_->path);
  const std::filesystem::path upper = std::filesystem::path(path).replace_extension(".BIN");
  if (std::error_code error; !exists(path, error) && exists(upper, error)) path = upper;
  name_ = path.string();
  bytes_ = map_in_folder(source_->path, path.filename());
}

Tensor WeightsReader::read(std::int64_t offset, ElementType type, const Shape& shape) {
  if (element_count(shape) == 0) return {type, shape};
  if (offset < 0) fail("its offset {} is negative", offset);
  if (!bytes_) open();
  try {
    // Any byte but 0 is true in the file.
    return bytes_.region(offset, type == boolean ? u8 : type, shape).converted(type);
  } catch (...) {
    rethrow_with_context(name_ + " is too short");
  }
}

void WeightsReader::check_record() const {
  const pugi::xml_node record = net_.child("rt_info");
  const std::string digest = lower_case(record.attribute(digest_key).value());
  if (!bytes_ || digest.empty()) return;
  const std::size_t size = record.attribute(size_key).as_ullong();
  if (size == bytes_.bytes().size() && digest == digest_text(digest_of(bytes_))) return;
  fail("{} does not hold the weights that this XML was saved with: {}", name_,
       size == bytes_.bytes().size() ? "its digest differs"
                                     : fmt::format("it has {} bytes, not {}", bytes_.bytes().size(), size));
}

std::size_t WeightsWriter::add_block(const Tensor& tensor) {
  const std::size_t bytes = tensor.bytes().size();
  const std::size_t offset = round_up(size_, bytes < memory_alignment ? sizeof(double) : memory_alignment);
  blocks_.push_back({tensor, offset});
  size_ = offset + bytes;
  return offset;
}

std::size_t WeightsWriter::place(const Tensor& tensor) {
  constexpr std::size_t glance = 4096;
  const std::span<const std::byte> bytes = tensor.bytes();
  if (bytes.empty()) return 0;
  if (bytes.size() > glance) {
    const auto [alike, is_new] = unread_blocks_.try_emplace(XXH3_64bits(bytes.data(), glance), blocks_.size());
    if (is_new) return add_block(tensor);
    if (const auto block = std::exchange(alike->second, std::nullopt)) {
      blocks_by_digest_.emplace(digest_of(blocks_[*block].tensor), *block);
    }
  }
  const std::uint64_t digest = digest_of(tensor);
  for (auto [match, end] = blocks_by_digest_.equal_range(digest); match != end; ++match) {
    const Block& block = blocks_[match->second];
    const std::span<const std::byte> other = block.tensor.bytes();
    if (other.size() == bytes.size() && std::memcmp(other.data(), bytes.data(), bytes.size()) == 0) return block.offset;
  }
  blocks_by_digest_.emplace(digest, blocks_.size());
  return add_block(tensor);
}

void WeightsWriter::write(StagedFile& file, pugi::xml_node net, const std::function<void(double)>& progress) const {
  const std::vector<std::span<const std::byte>> pieces = pieces_of(blocks_);
  const std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> digest(XXH3_createState(), XXH3_freeState);
  if (XXH3_64bits_reset(digest.get()) != XXH_OK) fail("there is no memory for the digest of the weights");
  // It runs ahead of the writing, and so also brings in the pages of mapped weights.
  std::jthread digesting([&](const std::stop_token& stop) {
    for (std::size_t index = 0; index < pieces.size() && !stop.stop_requested(); ++index) {
      XXH3_64bits_update(digest.get(), pieces[index].data(), pieces[index].size());
    }
  });

  std::vector<std::byte> gathered;
  std::size_t written = 0;
  for (const std::span<const std::byte> piece : pieces) {
    written += piece.size();
    const bool is_small = piece.size() < least_write;
    if (is_small) gathered.insert(gathered.end(), piece.begin(), piece.end());
    if (is_small && gathered.size() < least_write && written < size_) continue;
    file.write(gathered);
    gathered.clear();
    if (!is_small) file.write(piece);
    if (progress) progress(static_cast<double>(written) / static_cast<double>(size_));
  }
  if (progress && size_ == 0) progress(1);
  digesting.join();

  pugi::xml_node record = net.append_child("rt_info");
  record.append_attribute(size_key) = size_;
  record.append_attribute(digest_key) = digest_text(XXH3_64bits_digest(digest.get())).c_str();
}

}  // namespace tercet::ir
