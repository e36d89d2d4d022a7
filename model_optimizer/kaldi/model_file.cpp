#include "model_optimizer/kaldi/model_file.hpp"

#include <algorithm>

#include "model_optimizer/common/byte_reader.hpp"
#include "model_optimizer/common/settings.hpp"
#include "tercet/plugin/fail.hpp"
#include "tercet/plugin/text.hpp"

namespace tercet::kaldi {
namespace {

constexpr std::string_view blanks = " \t\r\n";
constexpr std::size_t max_tag_size = 256;
constexpr std::int64_t max_count = 1 << 24;

/// Whether anything is left.
bool skip_blanks(ByteReader& reader) {
  reader.bytes(std::min(reader.rest().find_first_not_of(blanks), reader.rest().size()));
  return !reader.rest().empty();
}

std::string_view next_word(ByteReader& reader) {
  skip_blanks(reader);
  const std::string_view word = reader.bytes(std::min(reader.rest().find_first_of(blanks), reader.rest().size()));
  if (!reader.rest().empty()) reader.bytes(1);
  return word;
}

/// Gives what lies before the tag, and passes both.
Tensor read_up_to(ByteReader& reader, std::string_view tag) {
  const std::size_t length = reader.rest().find(tag);
  if (length == std::string_view::npos) fail("the file is cut short or damaged: {} is missing", tag);
  const Tensor before = reader.tensor(u8, {static_cast<std::int64_t>(length)});
  reader.bytes(tag.size());
  return before;
}

std::int64_t read_size(ByteReader& reader) {
  if (reader.read<char>() != 4) fail("the file is damaged: a size is expected");
  return reader.read<std::int32_t>();
}

/// A number is its length and its bytes. A list of integers starts just as a number does, so only the tag tells.
Tensor read_binary_value(ByteReader& reader, std::string_view tag) {
  const std::string_view kind = reader.rest().substr(0, 3);
  if (kind == "FV " || kind == "DV " || kind == "FM " || kind == "DM ") {
    reader.bytes(3);
    Shape shape{read_size(reader)};
    if (kind[1] == 'M') shape.push_back(read_size(reader));
    return reader.tensor(kind[0] == 'F' ? f32 : f64, shape).converted(f32);
  }
  if (kind[0] == 'T' || kind[0] == 'F') return reader.tensor(u8, {1});
  if (tag.ends_with("Offsets>") || tag == "<ColumnMap>" || tag == "<Sizes>") {
    return reader.tensor(i32, {read_size(reader) * (tag == "<Offsets>" ? 2 : 1)});
  }
  const int length = std::abs(reader.read<std::int8_t>());
  if (length != 4 && length != 8) fail("the value of {} is damaged or compressed", tag);
  return reader.tensor(u8, {length});
}

/// Appends the numbers of one line.
void read_numbers(std::string_view line, std::string_view tag, std::vector<float>& numbers) {
  for (std::size_t start = line.find_first_not_of(blanks); start != std::string_view::npos;) {
    const std::size_t end = line.find_first_of(blanks, start);
    numbers.push_back(static_cast<float>(parse_real(line.substr(start, end - start), tag)));
    start = line.find_first_not_of(blanks, end);
  }
}

std::string_view within_brackets(const Tensor& value, std::string_view tag) {
  const std::string_view text = trimmed(bytes_of(value));
  if (!text.starts_with('[') || !text.ends_with(']')) fail("{} must be numbers in brackets", tag);
  return text.substr(1, text.size() - 2);
}

Tensor of_kind(const Tensor& value, std::string_view tag, ElementType type, const Shape& shape) {
  if (value.type() != type || value.shape().size() != shape.size() || (type == u8 && value.shape() != shape)) {
    fail("the value of {} is of the wrong kind", tag);
  }
  return value;
}

}  // namespace

Fields::Fields(const Tensor& bytes, bool is_binary) : is_binary_(is_binary) {
  std::string_view tag;
  for (ByteReader reader(bytes); skip_blanks(reader);) {
    if (reader.rest().starts_with('<')) {
      tag = next_word(reader);
      values_[tag] = {u8, {0}};
    } else if (is_binary) {
      values_[tag] = read_binary_value(reader, tag);
    } else {
      const std::size_t length = std::min(reader.rest().find('<'), reader.rest().size());
      values_[tag] = reader.tensor(u8, {static_cast<std::int64_t>(length)});
    }
  }
}

const Tensor& Fields::find(std::string_view tag) const {
  if (!has(tag)) fail("{} is missing", tag);
  return values_.find(tag)->second;
}

std::int64_t Fields::count(std::string_view tag) const {
  const std::int64_t number = is_binary_ ? ByteReader(of_kind(find(tag), tag, u8, {4})).read<std::int32_t>()
                                         : parse_integer(bytes_of(find(tag)), tag);
  if (number < 1 || number > max_count) fail("{} is {}, but must be from 1 to {}", tag, number, max_count);
  return number;
}

double Fields::real(std::string_view tag) const {
  if (!is_binary_) return parse_real(bytes_of(find(tag)), tag);
  ByteReader reader(find(tag));
  return find(tag).size() == 8 ? reader.read<double>() : reader.read<float>();
}

bool Fields::flag(std::string_view tag) const { return has(tag) && bytes_of(find(tag)).starts_with('T'); }

Ints Fields::integers(std::string_view tag) const {
  if (is_binary_) {
    const std::span<const std::int32_t> numbers = of_kind(find(tag), tag, i32, {0}).data<std::int32_t>();
    return {numbers.begin(), numbers.end()};
  }
  std::string list(within_brackets(find(tag), tag));
  std::ranges::replace_if(list, [](char letter) { return blanks.find(letter) != std::string_view::npos; }, ',');
  Ints numbers;
  for (const std::string_view item : split_list(list)) {
    if (!item.empty()) numbers.push_back(parse_integer(item, tag));
  }
  return numbers;
}

Tensor Fields::vector(std::string_view tag) const {
  if (is_binary_) return of_kind(find(tag), tag, f32, {0});
  std::vector<float> numbers;
  read_numbers(within_brackets(find(tag), tag), tag, numbers);
  return Tensor::copy_of(f32, {std::ssize(numbers)}, numbers.data());
}

Tensor Fields::matrix(std::string_view tag) const {
  if (find(tag).size() == 0) fail("{} is empty", tag);
  if (is_binary_) return of_kind(find(tag), tag, f32, {0, 0});
  std::vector<float> numbers;
  std::int64_t columns = 0;
  for (std::string_view text = within_brackets(find(tag), tag); !text.empty();) {
    const std::size_t end = std::min(text.find_first_of("\r\n;"), text.size());
    const std::int64_t before = std::ssize(numbers);
    read_numbers(text.substr(0, end), tag, numbers);
    text.remove_prefix(std::min(end + 1, text.size()));
    const std::int64_t length = std::ssize(numbers) - before;
    if (columns == 0) columns = length;
    if (length != 0 && length != columns) fail("{} has rows of {} and of {} numbers", tag, columns, length);
  }
  if (columns == 0) fail("{} is empty", tag);
  return Tensor::copy_of(f32, {std::ssize(numbers) / columns, columns}, numbers.data());
}

ModelFile parse_model_file(const Tensor& file) {
  using namespace std::string_view_literals;
  ModelFile model{bytes_of(file).starts_with("\0B"sv)};
  ByteReader reader(file);
  reader.bytes(model.is_binary ? 2 : file.size() - text_of(file).size());
  std::string_view word = next_word(reader);
  if (word == "<TransitionModel>") {
    read_up_to(reader, "</TransitionModel>");
    word = next_word(reader);
  }
  if (word == "<DIMENSION>") fail("this is a model of Gaussian mixtures, and holds no network");
  if (word == "<Nnet>") fail("this is an nnet1 or nnet2 model; only nnet3 is supported");
  if (word != "<Nnet3>") fail("this is not an nnet3 model");
  model.config = bytes_of(read_up_to(reader, "<NumComponents>"));
  skip_blanks(reader);
  const std::int64_t count = model.is_binary ? read_size(reader) : parse_integer(next_word(reader), "<NumComponents>");
  for (std::int64_t index = 0; index < count; ++index) {
    if (next_word(reader) != "<ComponentName>")
      fail("the file is cut short or damaged: component {} of {} is missing", index + 1, count);
    const std::string name(next_word(reader));
    const std::string_view tag = next_word(reader);
    if (tag.size() < 3 || tag.size() > max_tag_size) fail("the file is cut short or damaged at component '{}'", name);
    const std::string type(tag.substr(1, tag.size() - 2));
    if (!model.components.emplace(name, StoredComponent{type, read_up_to(reader, "</" + type + ">")}).second) {
      fail("there are two components '{}'", name);
    }
  }
  if (next_word(reader) != "</Nnet3>")
    fail("the file is cut short or damaged: </Nnet3> does not follow its {} components", count);
  model.appendix = reader.tensor(u8, {std::ssize(reader.rest())});
  return model;
}

}  // namespace tercet::kaldi
