#include "model_optimizer/keras/zip_archive.hpp"

#include <zip.h>

#include "tercet/plugin/fail.hpp"

namespace tercet::keras {
namespace {

/// The most by which deflate can shrink data.
constexpr std::uint64_t max_deflation = 1032;

}  // namespace

Tensor unzip(const Tensor& archive, const std::string& name) {
  zip_source_t* const source = zip_source_buffer_create(archive.bytes().data(), archive.size(), 0, nullptr);
  const std::unique_ptr<zip_t, decltype(&zip_discard)> zip(zip_open_from_source(source, ZIP_RDONLY, nullptr),
                                                           zip_discard);
  if (!zip) {
    zip_source_free(source);
    fail("the archive is cut short or damaged");
  }
  zip_stat_t entry;
  if (zip_stat(zip.get(), name.c_str(), 0, &entry) != 0) return {};
  if (entry.size / max_deflation > archive.size()) fail("{} claims more bytes than the archive can hold", name);
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(zip_fopen_index(zip.get(), entry.index, 0), zip_fclose);
  const auto size = static_cast<std::int64_t>(entry.size);
  Tensor bytes(u8, {size});
  // The checksum is compared when a read meets the end.
  char past_end = 0;
  if (!file || zip_fread(file.get(), bytes.bytes().data(), size) != size || zip_fread(file.get(), &past_end, 1) != 0) {
    fail("{} in the archive is damaged", name);
  }
  return bytes;
}

}  // namespace tercet::keras
