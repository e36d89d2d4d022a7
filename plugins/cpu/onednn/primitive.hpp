#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "tercet/plugin/attributes.hpp"
#include "tercet/plugin/module.hpp"
#include "tercet/shape.hpp"

// All that the plugin asks of oneDNN. Merely loading that takes milliseconds and megabytes, so this is a module of
// its own, loaded for the first layer that needs it.
namespace tercet::cpu::onednn {

enum class Kind : std::uint8_t {
  /// On channels last.
  convolution,
  deconvolution,
  /// [rows, depth] times [depth, columns].
  matmul,
  /// From f32 to bf16, with no weights.
  rounding
};

/// All tensors are dense. Outputs, and weights before packing, are f32.
struct Problem {
  Kind kind;
  int threads;
  Shape input;
  Shape output;
  /// The type of the input, and of the packed weights.
  bool bf16 = false;
  Shape weights{};
  /// oneDNN's order of the weights' axes has this one and the next exchanged.
  std::optional<std::int64_t> swapped_axis{};
  Ints strides{}, dilations{}, pads_begin{}, pads_end{};
};

/// Lends a request's threads, so that there is one pool.
struct Threads {
  int count;
  std::function<void(int tasks, const std::function<void(int, int)>& task)> for_each;
};

class Primitive {
 public:
  virtual ~Primitive() = default;
  /// Bytes that tell one layout of weights from another.
  virtual std::string weights_form() const = 0;
  virtual std::int64_t weights_bytes() const = 0;
  virtual std::int64_t scratch_bytes() const = 0;
  virtual void pack(void* source, void* weights) const = 0;
  /// One thread at a time.
  virtual void run(void* input, void* weights, void* output, void* scratch, const Threads& threads) const = 0;
};

struct Module {
  int interface_version = module_interface_version;
  /// Null if oneDNN has no kernel for it.
  std::unique_ptr<Primitive> (*make)(const Problem&) = nullptr;
};

}  // namespace tercet::cpu::onednn
