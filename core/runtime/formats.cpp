#include "core/runtime/formats.hpp"

#include "core/ir/ir.hpp"
#include "core/runtime/modules.hpp"
#include "core/support/text.hpp"
#include "tercet/plugin/fail.hpp"

namespace tercet {
namespace {

/// Whether a tag comes first, after any blanks and byte order mark, in UTF-8 or UTF-16.
bool starts_like_xml(std::string_view bytes) {
  using namespace std::string_view_literals;
  const std::size_t first = bytes.find_first_not_of(" \t\r\n\0\xEF\xBB\xBF\xFE\xFF"sv);
  return first != std::string_view::npos && bytes[first] == '<';
}

/// An ONNX model starts with its first field, `ir_version`.
bool starts_like_onnx(std::string_view bytes) { return bytes.starts_with('\x08'); }

}  // namespace

ImportFunction importer_for(const ModelSource& source) {
  const std::string_view bytes(reinterpret_cast<const char*>(source.model.bytes().data()), source.model.size());
  if (bytes.empty()) fail("the file is empty");
  const std::string extension = lower_case(source.path.extension().native());
  if (extension == ".xml" || (extension != ".onnx" && starts_like_xml(bytes))) return read_ir;
  if (extension == ".onnx" || starts_like_onnx(bytes)) return load_importer_module("onnx").read;
  fail("this is no model that Tercet reads: neither ONNX (.onnx) nor IR (.xml, with its .bin beside it)");
}

}  // namespace tercet
