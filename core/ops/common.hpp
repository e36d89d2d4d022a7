#pragma once

#include <string_view>

#include "tercet/plugin/axes.hpp"
#include "tercet/plugin/fail.hpp"
#include "tercet/plugin/ops.hpp"

// What the definitions of ops share. In each check, `what` names the input in the message, such as "the weights".
namespace tercet {

using Outputs = std::vector<TensorInfo>;
using Kernel = std::function<void(const KernelCall&)>;

/// A check on the type of an input.
using TypeCheck = void (*)(const TensorInfo& input, std::string_view what);

void require_same_type(const TensorInfo& a, const TensorInfo& b);
void require_float(const TensorInfo& input, std::string_view what = "the input");
void require_integer(const TensorInfo& input, std::string_view what);
/// Any type but boolean.
void require_number(const TensorInfo& input, std::string_view what = "the input");
void require_boolean(const TensorInfo& input, std::string_view what = "the input");
void require_integer_or_boolean(const TensorInfo& input, std::string_view what = "the input");
inline void allow_any_type(const TensorInfo& /*input*/, std::string_view /*what*/) {}

void require_rank(const TensorInfo& input, std::int64_t rank, std::string_view what = "the input");
void require_rank_between(const TensorInfo& input, std::int64_t lowest, std::int64_t highest,
                          std::string_view what = "the input");
/// Of any rank. Unknown sizes pass.
void require_one_element(const TensorInfo& input, std::string_view what);

/// The elements of an integer scalar or list, each known or not. Its length must be known.
std::vector<Dim> integer_list(const TensorInfo& input, std::string_view what);
/// The elements of an integer scalar or list that must be constant.
Ints constant_integers(const TensorInfo& input, std::string_view what);
/// The only element of an integer input, known or not.
Dim single_integer(const TensorInfo& input, std::string_view what);

/// The value of an attribute that must be i32 or i64.
ElementType index_type(const Attributes& attributes, std::string_view name);

/// The better known of two sizes that must be equal.
Dim merge_sizes(Dim a, Dim b, std::string_view what);

/// Copies the elements of `result` to `output`, which has as many, converting them to its type.
void store(const Tensor& result, const Tensor& output);

/// Runs `kernel` with every input and output of a float type converted to `type`; others are passed as they are.
/// Outputs that the kernel allocates itself stay as it made them.
void run_floats_as(ElementType type, const KernelCall& call, const Kernel& kernel);
/// Runs `kernel` with the first `input_count` inputs and the first output converted to `type`, whatever theirs are.
void run_as(ElementType type, std::size_t input_count, const KernelCall& call, const Kernel& kernel);

/// A kernel for every float type, from one that is written for `type`.
Kernel floats_as(ElementType type, Kernel kernel);

}  // namespace tercet
