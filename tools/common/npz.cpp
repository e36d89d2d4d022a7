#include "tools/common/npz.hpp"

#include <fmt/format.h>
#include <zip.h>

#include <array>

#include "tercet/error.hpp"

namespace tercet::apps {
namespace {

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;
using Source = std::unique_ptr<zip_source_t, decltype(&zip_source_free)>;

constexpr std::string_view entry_suffix = ".npy";
/// The most by which deflate can shrink data.
constexpr std::uint64_t max_compression = 1032;
constexpr std::size_t copy_block_size = 1U << 20U;

/// An archive in memory, and that memory as libzip sees it.
struct OpenArchive {
  Source source;
  Archive archive;
};

OpenArchive open_archive(std::span<const std::byte> bytes, int flags) {
  zip_error_t error;
  zip_error_init(&error);
  const std::unique_ptr<zip_error_t, decltype(&zip_error_fini)> error_owner(&error, zip_error_fini);
  Source source(zip_source_buffer_create(bytes.data(), bytes.size(), 0, &error), zip_source_free);
  Archive archive(source ? zip_open_from_source(source.get(), flags, &error) : nullptr, zip_discard);
  if (!archive) throw Error(fmt::format("the archive is damaged or cut short ({})", zip_error_strerror(&error)));
  zip_source_keep(source.get());  // The archive took over the first reference.
  return {std::move(source), std::move(archive)};
}

[[noreturn]] void fail_to_read(const char* cause) { throw Error(fmt::format("cannot read the archive: {}", cause)); }
[[noreturn]] void fail_to_write(const char* cause) { throw Error(fmt::format("cannot make the archive: {}", cause)); }

void add_entry(zip_t* archive, const std::string& name, NpyFile& array) {
  const std::span<std::byte> elements = array.elements.bytes();
  const std::array<zip_buffer_fragment_t, 2> parts{
      {{reinterpret_cast<zip_uint8_t*>(array.header.data()), array.header.size()},
       {reinterpret_cast<zip_uint8_t*>(elements.data()), elements.size()}}};
  zip_source_t* const source = zip_source_buffer_fragment(archive, parts.data(), parts.size(), 0);
  const std::string entry = name + std::string(entry_suffix);
  // A model may list one output twice.
  const zip_int64_t index = zip_file_add(archive, entry.c_str(), source, ZIP_FL_OVERWRITE | ZIP_FL_ENC_GUESS);
  if (index < 0) zip_source_free(source);
  constexpr zip_uint16_t first_of_january_1980 = 1U << 5U | 1U;
  if (index < 0 || zip_set_file_compression(archive, index, ZIP_CM_STORE, 0) != 0 ||
      zip_file_set_dostime(archive, index, 0, first_of_january_1980, 0) != 0) {
    fail_to_write(zip_strerror(archive));
  }
}

}  // namespace

NpzReader::NpzReader(Tensor file) : file_(std::move(file)), archive_(open_archive(file_.bytes(), ZIP_RDONLY).archive) {}

std::vector<std::string> NpzReader::names() const {
  std::vector<std::string> names(zip_get_num_entries(archive_.get(), 0));
  for (std::size_t index = 0; index < names.size(); ++index) {
    const char* const entry = zip_get_name(archive_.get(), index, ZIP_FL_ENC_GUESS);
    if (entry == nullptr) fail_to_read(zip_strerror(archive_.get()));
    std::string_view name = entry;
    if (name.ends_with(entry_suffix)) name.remove_suffix(entry_suffix.size());
    names[index] = name;
  }
  return names;
}

Tensor NpzReader::read(std::size_t index, const ArrayCheck& check) const {
  zip_stat_t status;
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> entry(zip_fopen_index(archive_.get(), index, 0), zip_fclose);
  if (!entry || zip_stat_index(archive_.get(), index, 0, &status) != 0) fail_to_read(zip_strerror(archive_.get()));
  if (status.size / (status.comp_method == ZIP_CM_STORE ? 1 : max_compression) > file_.size()) {
    fail_to_read("an array claims more bytes than the file can hold");
  }
  const auto read_some = [&entry](std::span<std::byte> target) {
    const zip_int64_t count = zip_fread(entry.get(), target.data(), target.size());
    if (count < 0) fail_to_read(zip_file_strerror(entry.get()));
    return static_cast<std::size_t>(count);
  };
  const auto read_all = [&read_some](std::span<std::byte> target) {
    while (!target.empty()) {
      const std::size_t count = read_some(target);
      if (count == 0) fail_to_read("an array is cut short");
      target = target.subspan(count);
    }
  };
  Tensor array = read_npy(read_all, status.size, check);
  // libzip compares the checksum only on reaching the end.
  std::array<std::byte, 1> beyond{};
  if (read_some(beyond) != 0) fail_to_read("an array is longer than it claims");
  return array;
}

void write_npz(const NamedTensors& arrays, StagedFile& file) {
  std::vector<NpyFile> entries;
  entries.reserve(arrays.size());  // libzip points into them until it closes.
  auto [source, archive] = open_archive({}, ZIP_TRUNCATE);
  for (const auto& [name, tensor] : arrays) add_entry(archive.get(), name, entries.emplace_back(to_npy(tensor)));
  zip_t* const closing = archive.release();
  if (zip_close(closing) != 0) {
    archive.reset(closing);
    fail_to_write(zip_strerror(closing));
  }

  std::vector<std::byte> block(copy_block_size);
  zip_int64_t count = zip_source_open(source.get());
  while (count >= 0 && (count = zip_source_read(source.get(), block.data(), block.size())) > 0) {
    file.write(std::span(block).first(count));
  }
  if (count < 0) fail_to_write(zip_error_strerror(zip_source_error(source.get())));
}

}  // namespace tercet::apps
