#include "tests/support/op_table.hpp"

#include <algorithm>
#include <cmath>
#include <sstream>

#include "tercet/plugin/axes.hpp"
#include "tests/support/tensors.hpp"

namespace tercet::test {
namespace {

using Infos = std::vector<TensorInfo>;

std::string without_shorthand(std::string text) {
  text.erase(0, text.find_first_not_of(' '));
  if (text.starts_with('#')) return "i64[] " + text.substr(1);
  if (text.starts_with('[')) return "f32" + text;
  if (!text.starts_with('(')) return text;
  std::string list = text.substr(1, text.find(')') - 1);
  const auto length = list.empty() ? 0 : std::ranges::count(list, ',') + 1;
  std::ranges::replace(list, ',', ' ');
  return "i64[" + std::to_string(length) + "] " + list;
}

TensorInfo parse_tensor(const std::string& written) {
  std::istringstream words(without_shorthand(written));
  std::string word;
  words >> word;
  const std::size_t bracket = word.find('[');
  TensorInfo info{parse_element_type(word.substr(0, bracket)).value(), parse_shape(word.substr(bracket))};
  Reals reals;
  std::vector<Dim> integers;
  while (words >> word) {
    if (word == "iota") {
      integers = to_partial(axis_range(0, element_count(info.shape).value()));
    } else if (is_float(info.type)) {
      reals.push_back(std::stod(word));
    } else {
      integers.push_back(word == "?" ? Dim() : Dim(static_cast<std::int64_t>(std::stoull(word))));
    }
  }
  if (!is_static(integers)) {
    info.partial_value = integers;
  } else if (!reals.empty() || !integers.empty() || element_count(info.shape) == 0) {
    const Tensor list = reals.empty() ? Tensor::copy_of(i64, {std::ssize(integers)}, to_shape(integers).data())
                                      : Tensor::copy_of(f64, {std::ssize(reals)}, reals.data());
    info.value = list.converted(info.type).reshaped(to_shape(info.shape));
  }
  return info;
}

Infos parse_tensors(std::string_view text) {
  Infos infos;
  std::istringstream stream{std::string(text)};
  for (std::string item; std::getline(stream, item, ';');) infos.push_back(parse_tensor(item));
  return infos;
}

Infos infer(const OpRow& row, const Infos& inputs) {
  const Attributes attributes = row.op.complete(row.attributes);
  std::vector<const TensorInfo*> operands;
  for (const TensorInfo& input : inputs) operands.push_back(&input);
  return row.op.infer({attributes, operands}, max_elements);
}

void expect_elements(const Tensor& got, const Tensor& expected) {
  ASSERT_TRUE(got);
  ASSERT_TRUE(close(got, expected));
  const Reals a = to_reals(got);
  const Reals b = to_reals(expected);
  for (std::size_t i = 0; i < a.size(); ++i) {
    if (std::isfinite(b[i])) EXPECT_NEAR(a[i], b[i], 2e-6 * std::abs(b[i])) << "element " << i;
  }
}

void expect_output(const TensorInfo& got, const TensorInfo& expected) {
  EXPECT_EQ(to_string(got.type), to_string(expected.type));
  EXPECT_EQ(to_string(got.shape), to_string(expected.shape));
  EXPECT_EQ(to_string(got.partial_value), to_string(expected.partial_value));
  if (expected.value && expected.value.size() > 0) expect_elements(got.value, expected.value);
}

/// Runs the kernel as a device does, on an output that lies between guard bytes.
void check_kernel(const OpRow& row, const Infos& inputs, const Infos& expected) {
  constexpr std::int64_t guard = 64;
  constexpr std::byte filler{0xA5};
  std::vector<Tensor> arguments;
  for (const TensorInfo& input : inputs) arguments.push_back(input.value);
  std::vector<Tensor> arenas;
  std::vector<Tensor> outputs;
  for (const TensorInfo& output : expected) {
    if (output.value.size() == 0) return;
    const Tensor& arena = arenas.emplace_back(u8, Shape{std::ssize(output.value.bytes()) + 2 * guard});
    std::ranges::fill(arena.bytes(), filler);
    outputs.push_back(arena.region(guard, output.type, output.value.shape()));
  }
  std::vector<Tensor> handles = outputs;
  row.op.kernel({row.op.complete(row.attributes), arguments, handles});
  for (std::size_t port = 0; port < outputs.size(); ++port) {
    expect_elements(outputs[port], expected[port].value);
    EXPECT_EQ(std::ranges::count(arenas[port].bytes().first(guard), filler), guard);
    EXPECT_EQ(std::ranges::count(arenas[port].bytes().last(guard), filler), guard);
  }
}

/// The sizes must follow from those of the inputs and from the elements of `shape_inputs`.
void check_shape_inputs(const OpRow& row, Infos inputs, const Infos& expected) {
  for (std::size_t place = 0; place < inputs.size(); ++place) {
    if (std::ranges::count(row.op.shape_inputs, place) == 0) inputs[place].value = {};
  }
  const Infos got = infer(row, inputs);
  for (std::size_t port = 0; port < got.size(); ++port) {
    EXPECT_EQ(to_string(got[port].shape), to_string(expected[port].shape)) << "from the shape inputs alone";
  }
}

/// Hiding any one size of the first input may lose sizes, but must not change one.
void check_hidden_sizes(const OpRow& row, const Infos& inputs, const Infos& expected) {
  const bool reads_first = std::ranges::count(row.op.shape_inputs, std::size_t{0}) != 0;
  for (std::size_t axis = 0; axis < inputs[0].shape.size() && !reads_first; ++axis) {
    Infos vaguer = inputs;
    vaguer[0].value = {};
    vaguer[0].shape[axis] = {};
    EXPECT_TRUE(compatible(infer(row, vaguer)[0].shape, expected[0].shape)) << "without size " << axis;
  }
}

void check_row(const OpRow& row) {
  const Infos inputs = parse_tensors(row.inputs);
  constexpr std::string_view error = "error: ";
  if (row.expected.starts_with(error)) {
    EXPECT_TRUE(fails_with([&] { infer(row, inputs); }, {row.expected.substr(error.size())}));
    return;
  }
  const Infos expected = parse_tensors(row.expected);
  const Infos got = infer(row, inputs);
  ASSERT_EQ(got.size(), expected.size());
  for (std::size_t port = 0; port < got.size(); ++port) expect_output(got[port], expected[port]);

  const bool all_known = std::ranges::all_of(inputs, [](const TensorInfo& x) { return static_cast<bool>(x.value); });
  if (!all_known || row.op.sized_by_data) return;
  check_kernel(row, inputs, expected);
  check_shape_inputs(row, inputs, expected);
  check_hidden_sizes(row, inputs, expected);
}

}  // namespace

void check_rows(std::initializer_list<OpRow> rows) {
  for (const OpRow& row : rows) {
    SCOPED_TRACE(std::string(row.op.name) + " of " + std::string(row.inputs));
    EXPECT_NO_THROW(check_row(row));
  }
}

}  // namespace tercet::test
