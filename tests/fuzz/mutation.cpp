// Random bytes seldom get past a parser. These changes follow a file's syntax, and know nothing of its meaning.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <optional>
#include <random>

#include "tests/fuzz/harness.hpp"

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t room);

namespace tercet::fuzz {
namespace {

constexpr std::int64_t small_integers[] = {0, 0, 1, 1, -1, -1, 2, -2, 3, 4, 5, -5, 8, 16, 17};
constexpr std::int64_t large_integers[] = {255,       1025,      65'535,        65'537,     1 << 24,   1 << 30,
                                           INT32_MAX, INT32_MIN, INT32_MIN + 1, UINT32_MAX, 1LL << 32, (1LL << 40) - 1,
                                           1LL << 62, INT64_MAX, INT64_MIN,     -INT64_MAX};
constexpr double reals[] = {0, -0.5, 0.5, 1e-30, 1e-5, 1e10, 1e30, -1e30, INFINITY, -INFINITY, NAN};
constexpr std::string_view real_texts[] = {"0.5", "-0.5", "1e-30", "1e10", "1e30", "-1e308", "inf", "nan", "null", ""};

struct Field {
  std::uint64_t tag = 0;
  std::uint64_t number = 0;
  std::string_view bytes;
};
enum WireType : std::uint8_t { varint = 0, fixed64 = 1, delimited = 2, fixed32 = 5 };

std::optional<std::uint64_t> take_varint(std::string_view& bytes) {
  std::uint64_t value = 0;
  for (int shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<std::uint8_t>(bytes.front());
    bytes.remove_prefix(1);
    value |= std::uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return value;
  }
  return std::nullopt;
}

void put_varint(std::string& bytes, std::uint64_t value) {
  for (; value >= 0x80; value >>= 7U) bytes += static_cast<char>(value | 0x80);
  bytes += static_cast<char>(value);
}

bool is_text(std::string_view bytes) {
  return std::ranges::all_of(bytes.substr(0, 256), [](unsigned char byte) {
    return byte >= ' ' || byte == '\n' || byte == '\t' || byte == '\r';
  });
}

/// Empty if the bytes are no message of protobuf's.
std::vector<Field> fields_of(std::string_view bytes) {
  std::vector<Field> fields;
  while (!bytes.empty()) {
    const std::uint64_t tag = take_varint(bytes).value_or(0);
    const std::uint64_t type = tag & 7;
    std::optional<std::uint64_t> number = type == fixed64 ? 8 : 4;
    if (type == varint || type == delimited) number = take_varint(bytes);
    const std::uint64_t size = type == varint ? 0 : number.value_or(0);
    if (tag < 8 || (type > delimited && type != fixed32) || !number || size > bytes.size()) return {};
    fields.push_back({tag, *number, bytes.substr(0, size)});
    bytes.remove_prefix(size);
  }
  return fields;
}

/// A name may happen to parse too.
bool is_message(const Field& field) {
  return (field.tag & 7) == delimited && !std::ranges::all_of(field.bytes, [](char byte) { return byte >= ' '; }) &&
         !fields_of(field.bytes).empty();
}

class Mutator {
 public:
  Mutator(const std::vector<std::string>& words, unsigned seed) : words_(words), random_(seed) {}

  std::size_t below(std::size_t end) { return end == 0 ? 0 : random_() % end; }
  template <class List>
  auto any_of(const List& list) {
    return list[below(std::size(list))];
  }

  /// Changes one field, at any depth. `donors` are the other file's messages at the same path.
  std::string message(std::string_view bytes, const std::vector<std::string_view>& donors) {
    std::vector<Field> fields = fields_of(bytes);
    if (fields.empty()) return binary(std::string(bytes));
    std::vector<Field> offered = donors.empty() ? fields : fields_of(any_of(donors));
    // The longest of up to three, so that a graph is taken more often than its name.
    std::size_t place = below(fields.size());
    for (std::size_t turn = below(3); turn > 0; --turn) {
      const std::size_t other = below(fields.size());
      if (fields[other].bytes.size() > fields[place].bytes.size()) place = other;
    }
    Field& field = fields[place];
    std::vector<std::string_view> alike;
    for (const std::string_view donor : donors) {
      for (const Field& other : fields_of(donor)) {
        if (other.tag == field.tag) alike.push_back(other.bytes);
      }
    }
    std::string changed;
    const bool is_name = (field.tag & 7) == delimited && !is_message(field) && is_text(field.bytes);
    const std::size_t choice = below(field.bytes.size() > 200 ? 60 : 12);
    if (choice == 0) {
      fields.erase(fields.begin() + place);
    } else if (choice == 1) {
      fields.insert(fields.begin() + place, Field(field));
    } else if (choice == 2 && !offered.empty()) {
      fields.insert(fields.begin() + place, any_of(offered));
    } else if ((field.tag & 7) == varint) {
      field.number = integer_near(field.number);
    } else if (!alike.empty() && (choice == 3 || (is_name && choice < 8))) {
      field.bytes = any_of(alike);
    } else if (is_name && choice < 11) {
      field.bytes = changed = any_of(words_);
    } else if (is_message(field)) {
      field.bytes = changed = message(field.bytes, alike);
    } else {
      changed = binary(std::string(field.bytes));
      if ((field.tag & 7) != delimited) changed.resize(field.bytes.size());
      field.bytes = changed;
    }

    std::string result;
    for (const auto& [tag, number, content] : fields) {
      put_varint(result, tag);
      if ((tag & 7) == varint || (tag & 7) == delimited)
        put_varint(result, (tag & 7) == varint ? number : content.size());
      result += content;
    }
    return result;
  }

  /// Keeps the length as a rule, since offsets depend on it.
  std::string binary(std::string bytes) {
    const std::size_t width = any_of(std::array{1, 2, 4, 4, 4, 8, 8});
    if (bytes.size() < width || below(4) == 0) return by_libfuzzer(bytes, below(4) == 0);
    // Small numbers are sizes, counts and offsets. Zeros are padding, and the others are weights.
    std::size_t place = 0;
    std::int64_t value = 0;
    for (int turn = 0; turn < 20 && (value == 0 || value > 1 << 16 || value < 0); ++turn) {
      place = below(4) == 0 ? below(bytes.size() - width + 1) : below(bytes.size() / width) * width;
      value = 0;
      bytes.copy(reinterpret_cast<char*>(&value), width, place);
    }
    value = width == 4 && below(8) == 0 ? std::bit_cast<std::int32_t>(static_cast<float>(any_of(reals)))
                                        : integer_near(value);
    return bytes.replace(place, width, reinterpret_cast<const char*>(&value), width);
  }

  std::string text(std::string bytes, std::string_view donor) {
    const std::size_t choice = below(16);
    if (choice == 0 || bytes.empty() || donor.empty()) return by_libfuzzer(bytes, true);
    if (choice < 8) {
      const auto [start, size] = run_of(bytes, "-0123456789");
      const std::int64_t value = std::strtoll(bytes.substr(start, size).c_str(), nullptr, 10);
      return bytes.replace(start, size,
                           choice == 1 ? std::string(any_of(real_texts)) : std::to_string(integer_near(value)));
    }
    if (choice < 12) return with_word_from(std::move(bytes), donor);
    const auto [start, size] = piece_of(bytes);
    if (choice == 12) return bytes.erase(start, size);
    if (choice == 13) return bytes.insert(start, bytes.substr(start, size));
    const auto [other_start, other_size] = piece_of(donor);
    return bytes.replace(start, choice == 14 ? size : 0, donor.substr(other_start, other_size));
  }

 private:
  using Range = std::pair<std::size_t, std::size_t>;

  std::int64_t integer_near(std::uint64_t value) {
    const std::size_t choice = below(4);
    if (choice == 0) return static_cast<std::int64_t>(value + below(9) - 4);
    return choice == 1 ? any_of(large_integers) : any_of(small_integers);
  }

  /// It knows the strings and numbers that the code compares with.
  static std::string by_libfuzzer(const std::string& bytes, bool may_resize) {
    const std::size_t size = bytes.size();
    std::string changed = bytes + std::string(may_resize || size == 0 ? 32 : 0, '\0');
    changed.resize(LLVMFuzzerMutate(reinterpret_cast<std::uint8_t*>(changed.data()), size, changed.size()));
    return may_resize || changed.size() == size ? changed : bytes;
  }

  Range run_of(std::string_view bytes, std::string_view letters) {
    const std::size_t inside = bytes.find_first_of(letters, below(bytes.size()));
    if (inside == bytes.npos) return {0, 0};
    const std::size_t start = bytes.find_last_not_of(letters, inside) + 1;
    return {start, std::min(bytes.find_first_not_of(letters, inside), bytes.size()) - start};
  }

  /// Prefers a word that follows the same key.
  std::string with_word_from(std::string bytes, std::string_view donor) {
    constexpr std::string_view letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789.";
    constexpr std::size_t key_size = 7;
    const auto [start, size] = run_of(bytes, letters);
    if (below(3) == 0) return bytes.replace(start, size, any_of(words_));
    auto [other_start, other_size] = run_of(donor, letters);
    const std::size_t key =
        start < key_size ? donor.npos : donor.find(bytes.substr(start - key_size, key_size), other_start);
    if (key != donor.npos) {
      other_start = key + key_size;
      other_size = donor.find_first_not_of(letters, other_start) - other_start;
    }
    return bytes.replace(start, size, donor.substr(other_start, other_size));
  }

  /// An item of a list, an attribute, or some lines, with their brackets balanced.
  Range piece_of(std::string_view bytes) {
    const char mark = any_of(std::string_view("\n\n\n,, "));
    const std::size_t start = std::min(bytes.find(mark, below(bytes.size())), bytes.size());
    int depth = 0;
    std::size_t end = start + 1;
    for (; end < bytes.size() && (depth > 0 || bytes[end] != mark); ++end) {
      const std::string_view next = bytes.substr(end, 2);
      const bool closes = next == "</" || next == "/>" || std::string_view(")]}").find(next[0]) != next.npos;
      depth += closes ? -1 : std::string_view("([{<").find(next[0]) != next.npos ? 1 : 0;
      if (depth < 0) break;
    }
    return {start, end - start};
  }

  const std::vector<std::string>& words_;
  std::minstd_rand random_;
};

}  // namespace

void mutate(Part& part, std::string_view donor, const std::vector<std::string>& words, unsigned seed) {
  Mutator mutator(words, seed);
  const auto ends_with = [&](std::string_view ending) { return part.name.ends_with(ending); };
  // Kaldi's binary files start with text.
  const bool is_mixed = part.bytes.find("<Nnet3>") != part.bytes.npos && mutator.below(2) == 0;
  if ((ends_with(".onnx") || ends_with(".pb") || ends_with(".caffemodel")) && mutator.below(32) != 0) {
    part.bytes = mutator.message(part.bytes, {donor});
  } else if (is_text(part.bytes) || is_mixed || (ends_with(".npy") && mutator.below(2) == 0)) {
    part.bytes = mutator.text(part.bytes, donor);
  } else {
    part.bytes = mutator.binary(part.bytes);
  }
}

}  // namespace tercet::fuzz
