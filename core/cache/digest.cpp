#include "core/cache/digest.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <link.h>
#include <xxhash.h>

#include <algorithm>
#include <cstring>

#include "core/cache/records.hpp"
#include "tercet/files.hpp"
#include "tercet/plugin/axes.hpp"
#include "tercet/plugin/memory.hpp"
#include "tercet/plugin/parallel.hpp"

namespace tercet::cache {
namespace {

using Bytes = std::span<const std::byte>;

/// The linker's GNU build ID among a segment's notes; empty if it has none.
std::string_view find_build_id(const char* notes, std::size_t size) {
  for (std::size_t offset = 0; offset + sizeof(ElfW(Nhdr)) <= size;) {
    ElfW(Nhdr) note;
    std::memcpy(&note, notes + offset, sizeof note);
    const std::size_t content = offset + sizeof note + round_up(note.n_namesz, 4);
    if (note.n_type == NT_GNU_BUILD_ID) return {notes + content, note.n_descsz};
    offset = content + round_up(note.n_descsz, 4);
  }
  return {};
}

}  // namespace

std::string digest_of(std::string_view text) {
  const XXH128_hash_t digest = XXH3_128bits(text.data(), text.size());
  return fmt::format("{:016x}{:016x}", digest.high64, digest.low64);
}

std::string digest_of(const std::vector<Bytes>& runs) {
  constexpr std::size_t chunk_size = std::size_t{2} << 20U;
  std::vector<Bytes> chunks;
  RecordWriter summary;
  for (const Bytes run : runs) {
    summary.number(std::ssize(run));
    for (std::size_t start = 0; start < run.size(); start += chunk_size) {
      chunks.push_back(run.subspan(start, std::min(chunk_size, run.size() - start)));
    }
  }
  std::vector<XXH128_hash_t> digests(chunks.size());
  for_ranges(std::ssize(chunks), 1, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t index = begin; index < end; ++index) {
      digests[index] = XXH3_128bits(chunks[index].data(), chunks[index].size());
      release_mapped_pages(chunks[index]);
    }
  });
  summary.text(text_of(std::as_bytes(std::span(digests))));
  return digest_of(summary.result());
}

std::string build_of(const void* address) {
  Dl_info object{};
  link_map* map = nullptr;
  if (dladdr1(address, &object, reinterpret_cast<void**>(&map), RTLD_DL_LINKMAP) == 0) return {};
  const auto* const base = static_cast<const char*>(object.dli_fbase);
  const auto& header = *static_cast<const ElfW(Ehdr)*>(object.dli_fbase);
  for (const auto& segment : std::span(reinterpret_cast<const ElfW(Phdr)*>(base + header.e_phoff), header.e_phnum)) {
    if (segment.p_type != PT_NOTE) continue;
    const char* const notes = base + (map->l_addr + segment.p_vaddr - reinterpret_cast<std::uintptr_t>(base));
    if (const std::string_view id = find_build_id(notes, segment.p_memsz); !id.empty()) return digest_of(id);
  }
  // A device of the user's may have been linked without an ID.
  const Tensor file = map_file(*map->l_name != '\0' ? map->l_name : "/proc/self/exe");
  return digest_of(text_of(file.bytes()));
}

const std::string& runtime_build() {
  static const std::string build = build_of(&build);
  return build;
}

}  // namespace tercet::cache
