#include "core/loading/file_kinds.hpp"

#include <algorithm>
#include <optional>

#include "core/cache/archive.hpp"
#include "tercet/plugin/fail.hpp"
#include "tercet/plugin/text.hpp"

namespace tercet {
namespace {

using namespace std::string_view_literals;
using enum FileKind::Part;

struct Sign {
  std::string_view text;
  FileKind kind;
};

struct Foreign {
  std::string_view sign;
  std::string_view what;
};

constexpr std::string_view pickle =
    "a Python pickle, such as a PyTorch checkpoint, and reading one would run its code; export the model from Python, "
    "as with torch.onnx.export";
constexpr std::string_view checkpoint =
    "part of a TensorFlow checkpoint; export a SavedModel or a frozen graph from TensorFlow";

constexpr Foreign foreign_starts[] = {{"version https://git-lfs", "a Git LFS pointer; `git lfs pull` fetches the file"},
                                      {"\x80\x02", pickle},
                                      {"\x80\x03", pickle},
                                      {"\x80\x04", pickle},
                                      {"\x80\x05", pickle},
                                      {"\x1f\x8b", "a gzip archive; unpack the model"},
                                      {"\x89PNG", "a PNG picture"},
                                      {"\xff\xd8\xff", "a JPEG picture"},
                                      {"\x93NUMPY", "a NumPy array"},
                                      {"<!DOCTYPE html", "a web page; download the file itself"},
                                      {"<!doctype html", "a web page; download the file itself"},
                                      {"<html", "a web page; download the file itself"},
                                      {"GGUF", "a GGUF file; export the model to ONNX"},
                                      {"7767517", "an ncnn model; use the model that it was converted from"}};

constexpr Foreign foreign_extensions[] = {
    {".pkl", pickle},
    {".pickle", pickle},
    {".joblib", pickle},
    {".pt", pickle},
    {".pth", pickle},
    {".ckpt", checkpoint},
    {".meta", checkpoint},
    {".index", checkpoint},
    {".data-00000-of-00001", checkpoint},
    {".safetensors", "a safetensors file, which holds no network; export the model to ONNX"},
    {".solverstate", "a Caffe solver's state; use the .caffemodel that was saved with it"},
    {".pdmodel", "a PaddlePaddle model; convert it with paddle2onnx"},
    {".mlmodel", "a Core ML model; use the model that it was converted from"},
    {".ort", "an ONNX Runtime file; use the .onnx file that it was made from"},
    {".engine", "a TensorRT engine; use the model that it was built from"}};

constexpr Sign extensions[] = {{".tflite", {"tflite"}},
                               {".lite", {"tflite"}},
                               {".h5", {"keras"}},
                               {".hdf5", {"keras"}},
                               {".keras", {"keras"}},
                               {".pb", {"tensorflow"}},
                               {".pbtxt", {"tensorflow"}},
                               {".prototxt", {"caffe", definition}},
                               {".cfg", {"darknet", definition}},
                               {".mdl", {"kaldi"}},
                               {".raw", {"kaldi"}}};

/// Nothing in these files' first bytes is sure to tell them from another format's.
constexpr Sign decisive_extensions[] = {{".xml", {"ir"}},
                                        {".onnx", {"onnx"}},
                                        {".caffemodel", {"caffe", weights}},
                                        {".weights", {"darknet", weights}},
                                        {".params", {"mxnet", weights}}};

constexpr Sign binary_starts[] = {{"\x89HDF", {"keras"}},
                                  {"\0B<"sv, {"kaldi"}},
                                  {"\x12\x01\0\0\0\0\0\0"sv, {"mxnet", weights}},
                                  {"\x08\x01\x12", {"tensorflow"}},  // A SavedModel's version. ONNX's is never 1.
                                  {"\x08", {"onnx"}}};

constexpr Sign text_starts[] = {{"<Nnet", {"kaldi"}},
                                {"<TransitionModel>", {"kaldi"}},
                                {"<", {"ir"}},
                                {"[net", {"darknet", definition}},
                                {"node", {"tensorflow"}},
                                {"saved_model_schema_version", {"tensorflow"}},
                                {"name", {"caffe", definition}},
                                {"force_backward", {"caffe", definition}},
                                {"input", {"caffe", definition}},
                                {"layer", {"caffe", definition}}};

std::string_view text_of(const Tensor& file) {
  return {reinterpret_cast<const char*>(file.bytes().data()), file.size()};
}

/// From the first word on, past blanks, comments and a byte order mark of UTF-8 or UTF-16.
std::string_view first_words(std::string_view text) {
  while (true) {
    text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n\0\xEF\xBB\xBF\xFE\xFF"sv), text.size()));
    if (!text.starts_with('#') && !text.starts_with(';')) return text;
    text.remove_prefix(std::min(text.find_first_of("\r\n"), text.size()));
  }
}

/// A GraphDef starts with a node, and that with its name.
bool starts_like_graph_def(std::string_view bytes) {
  if (!bytes.starts_with('\n')) return false;
  std::size_t length_end = 1;
  while (length_end < bytes.size() && (bytes[length_end] & 0x80) != 0) ++length_end;
  return length_end + 1 < bytes.size() && bytes[length_end + 1] == '\n';
}

std::optional<FileKind> kind_by_content(std::string_view bytes) {
  if (bytes.size() >= 8 && bytes.substr(4, 4) == "TFL3") return FileKind{"tflite"};
  for (const auto& [start, kind] : binary_starts) {
    if (bytes.starts_with(start)) return kind;
  }
  // Protobuf's binary form can start with a line feed and any letter, but soon has a tag that no text has.
  if (bytes.substr(0, 1024).find('\x12') != std::string_view::npos) return {};
  const std::string_view words = first_words(bytes);
  for (const auto& [start, kind] : text_starts) {
    if (words.starts_with(start)) return kind;
  }
  if (words.starts_with('{') || words.starts_with("//") || words.starts_with("/*")) {
    if (words.find("\"class_name\"") != std::string_view::npos) return FileKind{"keras", definition};
    if (words.find("\"nodes\"") != std::string_view::npos) return FileKind{"mxnet", definition};
  }
  return {};
}

/// A zip archive lists its files at its end.
bool is_keras_archive(std::string_view bytes) {
  constexpr std::size_t listing = 1 << 16;
  return bytes.substr(std::max(bytes.size(), listing) - listing).find("model.weights.") != std::string_view::npos;
}

}  // namespace

void refuse_foreign(const Tensor& file) {
  const std::string_view bytes = text_of(file);
  if (bytes.empty()) fail("the file is empty");
  for (const auto& [start, what] : foreign_starts) {
    if (bytes.starts_with(start)) fail("this is {}", what);
  }
}

FileKind identify(const Tensor& file, const std::filesystem::path& path) {
  if (cache::is_archive(file)) return {"exported"};
  refuse_foreign(file);
  const std::string_view bytes = text_of(file);
  const std::string extension = lower_case(path.extension().native());
  if (bytes.starts_with("PK\x03\x04")) {
    if (extension == ".keras" || is_keras_archive(bytes)) return {"keras"};
    fail("this is a zip archive or a PyTorch checkpoint; unpack the model, or export it with torch.onnx.export");
  }
  if (const auto* sign = std::ranges::find(decisive_extensions, extension, &Sign::text);
      sign != std::end(decisive_extensions)) {
    return sign->kind;
  }
  const std::optional<FileKind> kind = kind_by_content(bytes);
  if (kind && kind->format == "ir") return *kind;
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) fail("this text is UTF-16; save it as UTF-8");
  if (kind) return *kind;
  for (const auto& [name, named_kind] : extensions) {
    if (extension == name) return named_kind;
  }
  for (const auto& [name, what] : foreign_extensions) {
    if (extension == name) fail("by its name, this is {}", what);
  }
  if (starts_like_graph_def(bytes)) return {"tensorflow"};
  fail("this is no model that Tercet reads: IR, ONNX, TensorFlow, Keras, TFLite, Caffe, Darknet, MXNet or Kaldi");
}

}  // namespace tercet
