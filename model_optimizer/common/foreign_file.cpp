#include "model_optimizer/common/foreign_file.hpp"

#include <utility>

#include "tercet/plugin/fail.hpp"

namespace tercet {

void fail_as_foreign(const Tensor& file, std::string_view expected) {
  static constexpr std::pair<std::string_view, std::string_view> signatures[] = {
      {"version https://git-lfs", "a Git LFS pointer; `git lfs pull` fetches the model"},
      {"PK\x03\x04", "a zip archive or a PyTorch checkpoint; unpack the model, or export it with torch.onnx.export"},
      {"\x80\x02", "a Python pickle, such as a PyTorch checkpoint; export the model with torch.onnx.export"},
      {"\x1f\x8b", "a gzip archive; unpack the model"},
      {"\x89PNG", "a PNG picture"},
      {"\xff\xd8\xff", "a JPEG picture"},
      {"<", "a web page or an XML file"}};

  const std::string_view bytes(reinterpret_cast<const char*>(file.bytes().data()), file.bytes().size());
  if (bytes.empty()) fail("the file is empty");
  for (const auto& [signature, kind] : signatures) {
    if (bytes.starts_with(signature)) fail("this is not {}, but {}", expected, kind);
  }
  fail("this is not {}", expected);
}

}  // namespace tercet
