#include "model_optimizer/caffe/prototxt.hpp"

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include "tercet/plugin/fail.hpp"

namespace tercet::caffe {
namespace {

using google::protobuf::io::Tokenizer;

constexpr std::size_t max_file_size = std::size_t{64} << 20;
constexpr int max_depth = 32;

class Parser : google::protobuf::io::ErrorCollector {
 public:
  explicit Parser(const std::string& text) : stream_(text.data(), static_cast<int>(text.size())) {
    tokens_.set_comment_style(Tokenizer::SH_COMMENT_STYLE);
    tokens_.set_allow_f_after_float(true);
    tokens_.set_require_space_after_number(false);
    advance();
  }

  /// The fields up to `closing`, which is empty for the end of the file.
  Settings fields(std::string_view closing, int depth) {
    if (depth > max_depth) stop("braces nest past the limit of " + std::to_string(max_depth));
    Settings settings;
    while (closing.empty() ? token().type != Tokenizer::TYPE_END : !accept(closing)) {
      if (token().type != Tokenizer::TYPE_IDENTIFIER) expected(closing.empty() ? "a field's name" : "a field or '}'");
      const std::string key = advance();
      accept(":");
      if (accept("[")) {
        for (; !accept("]"); accept(",")) add_value(settings, key, depth);
      } else {
        add_value(settings, key, depth);
      }
      if (!accept(";")) accept(",");
    }
    return settings;
  }

 private:
  void RecordError(int line, int /*column*/, absl::string_view message) override {
    if (error_.empty()) error_ = "line " + std::to_string(line + 1) + ": " + std::string(message);
  }

  const Tokenizer::Token& token() const { return tokens_.current(); }
  [[noreturn]] void stop(std::string_view cause) const { fail("line {}: {}", token().line + 1, cause); }
  [[noreturn]] void expected(const std::string& what) const {
    stop(what + " is expected, not " + (token().text.empty() ? "the end of the file" : "'" + token().text + "'"));
  }

  /// Gives the text of the token that it passes.
  std::string advance() {
    std::string text = token().text;
    tokens_.Next();
    if (!error_.empty()) fail("{}", error_);
    return text;
  }

  bool accept(std::string_view symbol) { return token().text == symbol && !advance().empty(); }

  void add_value(Settings& settings, const std::string& key, int depth) {
    if (token().text == "{" || token().text == "<") {
      settings.add(key, fields(advance() == "{" ? "}" : ">", depth + 1));
      return;
    }
    std::string text;
    if (token().type == Tokenizer::TYPE_STRING) {
      while (token().type == Tokenizer::TYPE_STRING) Tokenizer::ParseStringAppend(advance(), &text);
    } else {
      if (accept("-")) text = "-";
      if (token().type == Tokenizer::TYPE_SYMBOL || token().type == Tokenizer::TYPE_END) expected("a value of " + key);
      text += advance();
    }
    settings.add(key, std::move(text));
  }

  google::protobuf::io::ArrayInputStream stream_;
  std::string error_;
  Tokenizer tokens_{&stream_, this};
};

}  // namespace

Settings parse_prototxt(std::string_view text) {
  if (text.size() > max_file_size) fail("the definition is past the limit of 64 MiB");
  // Only a line feed ends a comment.
  std::string lines(text);
  for (std::size_t place = 0; place < lines.size(); ++place) {
    if (lines[place] == '\r' && lines[place + 1] != '\n') lines[place] = '\n';
  }
  return Parser(lines).fields("", 0);
}

}  // namespace tercet::caffe
