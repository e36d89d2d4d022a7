#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>

#include "tercet/tensor.hpp"

namespace tercet {

/// Keeps what a device is slow to make, in `cache_dir` or in an exported model. This class itself keeps nothing.
/// Safe to share between threads, and valid as long as the executable, so plans may use it too.
/// Core ties all that is kept to `Device::signature` and to the builds of Tercet and the plugin, and never gives
/// back damaged bytes. What it gives may be mapped from a file, and must not be written to.
class Store {
 public:
  enum class Scope : std::uint8_t {
    graph,  ///< The key need only be unique for the graph and options given to `compile`; `Node::index` will do.
    device  ///< Shared by all models, so the key must hold all that the bytes follow from, such as a program's text.
  };
  using Fill = std::function<void(const Tensor&)>;

  virtual ~Store();

  /// The tensor kept under `key`, in the graph's scope; else a new one, which `fill` writes whole. It is aligned to 64
  /// bytes. `sources` are the constants that it stands in for: read them only inside `fill`, so that a quick start
  /// never touches them. A file can be forged, so keep numbers here, and no offsets that are then trusted.
  virtual Tensor packed(std::string_view key, std::span<const Tensor> sources, ElementType type, Shape shape,
                        const Fill& fill);

  /// The bytes kept under `key`, as u8; null if there are none.
  virtual Tensor find(Scope scope, std::string_view key);
  /// Copies the bytes, in place of any under this key. A cache that cannot be written is no error.
  virtual void keep(Scope scope, std::string_view key, std::span<const std::byte> bytes);
};

}  // namespace tercet
