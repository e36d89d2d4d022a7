#include "core/cache/shelf.hpp"

#include <algorithm>
#include <utility>

#include "core/cache/digest.hpp"
#include "core/cache/records.hpp"

namespace tercet::cache {
namespace {

constexpr std::string_view device_prefix = "device/";

}  // namespace

class Shelf::DeviceStore final : public Store {
 public:
  DeviceStore(std::shared_ptr<Shelf> shelf, const Device& device, const CompileOptions& options, std::size_t number)
      : shelf_(std::move(shelf)),
        hardware_(hardware_key(device, options)),
        build_(build_key(device)),
        number_(std::to_string(number) + ' ') {}

  Tensor packed(std::string_view key, std::span<const Tensor> sources, ElementType type, Shape shape,
                const Fill& fill) override {
    const Place place = place_of(Scope::graph, key);
    const auto fits = [size = element_count(shape) * size_of(type)](const Tensor& kept) {
      return kept && kept.size() == size;
    };
    Tensor kept = shelf_->archive_ ? shelf_->archive_->find(place.section) : Tensor();
    if (!fits(kept) && !gathers()) kept = shelf_->folder_.read_part(place.file, place.section);
    note_sources(sources, fits(kept));
    if (fits(kept)) return kept.region(0, type, std::move(shape));

    Tensor made = Store::packed(key, sources, type, std::move(shape), fill);
    if (!gather(place, made)) shelf_->folder_.write_part(place.file, place.section, made);
    return made;
  }

  Tensor find(Scope scope, std::string_view key) override {
    const Place place = place_of(scope, key);
    // The folder comes first, since `keep` may have replaced what an archive has.
    Tensor kept = shelf_->folder_.read_part(place.file, place.section);
    if (!kept && shelf_->archive_) kept = shelf_->archive_->find_whole(place.section);
    if (kept) gather(place, kept);
    return kept;
  }

  void keep(Scope scope, std::string_view key, std::span<const std::byte> bytes) override {
    const Place place = place_of(scope, key);
    const Tensor copy = to_tensor(text_of(bytes));
    if (!gather(place, copy) || scope == Scope::device) shelf_->folder_.write_part(place.file, place.section, copy);
  }

 private:
  struct Place {
    std::filesystem::path file;
    std::string section;
  };

  /// A file's name leaves out the build, so that a fresh one replaces a stale one.
  Place place_of(Scope scope, std::string_view key) const {
    const std::filesystem::path parts = parts_folder;
    if (scope == Scope::device) {
      const std::string name = digest_of(hardware_ + std::string(key));
      return {parts / name, std::string(device_prefix) + digest_of(build_ + name)};
    }
    const std::string name = digest_of(shelf_->model_digest_ + number_ + std::string(key));
    return {parts / digest_of(shelf_->prefix_.substr(0, digest_length) + name), shelf_->prefix_ + name};
  }

  bool gathers() const {
    const std::scoped_lock lock(shelf_->mutex_);
    return shelf_->gathers_;
  }

  bool gather(const Place& place, const Tensor& bytes) const {
    const std::scoped_lock lock(shelf_->mutex_);
    if (shelf_->gathers_) shelf_->gathered_[place.section] = bytes;
    return shelf_->gathers_;
  }

  void note_sources(std::span<const Tensor> sources, bool spared) const {
    const std::scoped_lock lock(shelf_->mutex_);
    for (const Tensor& source : sources) {
      bool& so_far = shelf_->spared_.emplace(source.bytes().data(), true).first->second;
      so_far = so_far && spared;
    }
  }

  std::shared_ptr<Shelf> shelf_;
  std::string hardware_;
  std::string build_;
  std::string number_;
};

Shelf::Shelf(Folder folder, std::optional<Archive> archive, std::string prefix, std::string model_digest)
    : folder_(std::move(folder)),
      archive_(std::move(archive)),
      prefix_(std::move(prefix)),
      model_digest_(std::move(model_digest)),
      gathers_(!archive_) {}

StoreMaker Shelf::store_maker() {
  return [shelf = shared_from_this()](const Device& device, const CompileOptions& options) {
    const std::scoped_lock lock(shelf->mutex_);
    return std::make_shared<DeviceStore>(shelf, device, options, shelf->store_count_++);
  };
}

std::map<std::string, Tensor> Shelf::take_gathered(bool with_device_scope) {
  const std::scoped_lock lock(mutex_);
  gathers_ = false;
  std::erase_if(gathered_,
                [&](const auto& section) { return !with_device_scope && section.first.starts_with(device_prefix); });
  return std::exchange(gathered_, {});
}

bool Shelf::has_spared(const std::byte* constant) const {
  const std::scoped_lock lock(mutex_);
  const auto found = spared_.find(constant);
  return found != spared_.end() && found->second;
}

std::string hardware_key(const Device& device, const CompileOptions& options) {
  return digest_of(device.signature(options));
}

std::string build_key(const Device& device) { return runtime_build() + build_of(&typeid(device)); }

}  // namespace tercet::cache
