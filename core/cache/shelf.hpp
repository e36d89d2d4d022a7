#pragma once

#include <map>
#include <mutex>

#include "core/cache/folder.hpp"
#include "core/runtime/stage.hpp"

namespace tercet::cache {

/// What the `Store`s of one model and target share: where they look, and what they have gathered.
class Shelf : public std::enable_shared_from_this<Shelf> {
 public:
  /// The sections of `archive` that start with `prefix` have been checked. Without an archive, the shelf gathers
  /// what devices keep until `take_gathered`; after that, it goes to files of its own in the folder.
  Shelf(Folder folder, std::optional<Archive> archive, std::string prefix, std::string model_digest);

  /// Stores are told apart by the order in which they are made.
  StoreMaker store_maker();

  /// Sections for an archive, by name. Those in the scope of a device are already in the folder.
  std::map<std::string, Tensor> take_gathered(bool with_device_scope);
  /// Whether kept tensors stood in for this constant each time that it was asked for.
  bool has_spared(const std::byte* constant) const;

 private:
  class DeviceStore;

  const Folder folder_;
  const std::optional<Archive> archive_;
  const std::string prefix_;
  const std::string model_digest_;

  mutable std::mutex mutex_;
  std::size_t store_count_ = 0;
  bool gathers_;
  std::map<std::string, Tensor> gathered_;
  /// By where the elements start: false once any `fill` has read them.
  std::map<const std::byte*, bool> spared_;
};

/// Changes with the device's hardware, driver and image.
std::string hardware_key(const Device& device, const CompileOptions& options);
/// Changes with the builds of Tercet and of the device's plugin.
std::string build_key(const Device& device);

}  // namespace tercet::cache
