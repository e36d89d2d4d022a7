#pragma once

#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "tercet/plugin/attributes.hpp"
#include "tercet/plugin/tensor_info.hpp"

namespace tercet {

struct AttributeDefinition {
  std::string_view name;
  /// The default. It also gives the attribute's kind.
  AttributeValue initial;
  bool required = false;
  /// The values that a text attribute may have, in lower case. Empty allows any.
  std::vector<std::string_view> choices{};
  /// The IR does not have it: saving lowers a node that sets it.
  bool internal = false;
};

/// What a shape rule is given.
struct Operands {
  const Attributes& attributes;
  std::span<const TensorInfo* const> inputs;

  const TensorInfo& operator[](std::size_t index) const { return *inputs[index]; }
  std::size_t size() const { return inputs.size(); }
};

/// What a reference kernel is given: operands that the shape rule has accepted, and outputs of the shapes it gave.
struct KernelCall {
  const Attributes& attributes;
  std::span<const Tensor> inputs;
  std::span<Tensor> outputs;
};

inline constexpr std::size_t any_number = SIZE_MAX;

/// All there is to an op. Rules and kernels throw `Error` with the cause alone; callers add the layer's name.
struct OpDefinition {
  /// The IR's `type` and `version`.
  std::string_view name;
  std::string_view version;
  std::size_t min_inputs = 1;
  std::size_t max_inputs = 1;
  std::vector<AttributeDefinition> attributes{};
  /// The inputs whose elements the rule reads. With these and all input sizes known, so is every output size.
  std::vector<std::size_t> shape_inputs{};
  /// Output sizes depend on the data, as NonZero's do: the kernel gets null outputs and allocates them.
  bool sized_by_data = false;
  /// Checks the operands, and gives each output's type and shape, and `partial_value` or `value` where it can.
  std::function<std::vector<TensorInfo>(const Operands&)> rule{};
  /// Plain code that defines the op's meaning. Never called when no output has elements.
  std::function<void(const KernelCall&)> kernel{};
  /// Multiply-accumulates, for convolutions and matrix products.
  std::function<Dim(const Operands&, const PartialShape& output)> macs{};
};

/// An op with static lifetime, identified by its address. Constructing it makes it known to `find_op`.
class Op : public OpDefinition {
 public:
  explicit Op(OpDefinition definition);
  Op(const Op&) = delete;
  Op& operator=(const Op&) = delete;

  /// All of the op's attributes in its order, with defaults filled in. Throws on an unknown, missing or wrong one.
  Attributes complete(const Attributes& given) const;

  /// Applies the rule, and checks the number of inputs and the limits on rank and size. If every input's value is
  /// known and no output has more than `fold_limit` elements, the outputs' values are computed too.
  std::vector<TensorInfo> infer(const Operands& operands, std::int64_t fold_limit) const;

  /// Checks the inputs, allocates the outputs and runs the reference kernel.
  std::vector<Tensor> evaluate(const Attributes& complete_attributes, std::span<const Tensor> inputs) const;
};

/// Null if there is none of this IR name.
const Op* find_op(std::string_view name);
/// Sorted by name.
std::vector<const Op*> all_ops();

}  // namespace tercet
