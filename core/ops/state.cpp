#include "tercet/plugin/state.hpp"

#include "core/ops/common.hpp"

namespace tercet {
namespace {

Outputs read_value_rule(const Operands& operands) {
  PartialShape shape = operands[0].shape;
  if (const std::string& text = operands.attributes.text("variable_shape"); !text.empty()) {
    const PartialShape declared = parse_shape(text);
    require_rank(operands[0], std::ssize(declared), "the first value");
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (!declared[axis].known()) shape[axis] = Dim();
    }
  }
  return {{operands[0].type, shape}};
}

}  // namespace

// Neither has a kernel: compiling turns them into ports.
const Op ops::ReadValue({
    .name = "ReadValue",
    .version = "opset6",
    .attributes = {{"variable_id", "", true}, {"variable_shape", ""}},
    .rule = read_value_rule,
});

const Op ops::Assign({
    .name = "Assign",
    .version = "opset6",
    .attributes = {{"variable_id", "", true}},
    .rule = [](const Operands& operands) { return Outputs{{operands[0].type, operands[0].shape}}; },
});

}  // namespace tercet
