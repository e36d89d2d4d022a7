#include "plugins/gpu/source.hpp"

#include <algorithm>

namespace tercet::gpu {
namespace {

/// A compiler's message then names the file and its line.
std::string included(std::string_view name) {
  static const std::vector<KernelFile> files = kernel_files();
  return ("#line 1 \"" + std::string(name) + "\"\n").append(std::ranges::find(files, name, &KernelFile::name)->text);
}

std::string heading(Source source) {
  return source.define("THREADS", source.threads).define("QUADS", source.quads).definitions;
}

}  // namespace

Source& Source::define(std::string_view name, std::string_view value) {
  definitions.append("#define ").append(name).append(" ").append(value).append("\n");
  return *this;
}

std::string Source::key() const { return heading(*this).append(finish).append(files.back()); }

std::string Source::text() const {
  std::string whole = heading(*this) + included("arguments.hpp") + included("common.cl") + included("functions.cl");
  whole += "#line 1 \"links\"\n" + finish;
  for (const std::string_view file : files) whole += included(file);
  return whole;
}

}  // namespace tercet::gpu
