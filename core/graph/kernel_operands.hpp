#pragma once

#include "tercet/plugin/op.hpp"

namespace tercet {

/// Tensors as the operands of a shape rule, for code that has the tensors and needs the rule or its helpers.
class KernelOperands {
 public:
  KernelOperands(const Attributes& attributes, std::span<const Tensor> inputs) : attributes_(&attributes) {
    infos_.reserve(inputs.size());
    pointers_.reserve(inputs.size());
    for (const Tensor& input : inputs) pointers_.push_back(&infos_.emplace_back(TensorInfo::of(input)));
  }
  explicit KernelOperands(const KernelCall& call) : KernelOperands(call.attributes, call.inputs) {}
  KernelOperands(const KernelOperands&) = delete;
  KernelOperands& operator=(const KernelOperands&) = delete;

  operator Operands() const { return {*attributes_, pointers_}; }

 private:
  const Attributes* attributes_;
  std::vector<TensorInfo> infos_;
  std::vector<const TensorInfo*> pointers_;
};

}  // namespace tercet
