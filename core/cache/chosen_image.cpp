#include "core/cache/chosen_image.hpp"

#include "core/cache/digest.hpp"
#include "core/cache/entry.hpp"
#include "core/cache/records.hpp"
#include "core/cache/shelf.hpp"

namespace tercet::cache {
namespace {

std::filesystem::path file_name(const std::string& model_digest, const Selection& selection) {
  const CompileOptions& options = selection.options();
  RecordWriter key;
  for (const Target& target : selection.targets) key.text(entry_name(model_digest, target).string());
  key.real(options.max_error.value_or(-1));
  for (const SampleInputs& sample : options.samples) {
    key.number(std::ssize(sample));
    for (const auto& [name, tensor] : sample) {
      key.texts(
          {name, std::string(to_string(tensor.type())), to_string(tensor.shape()), digest_of(text_of(tensor.bytes()))});
    }
  }
  return digest_of(key.result()) + ".image";
}

/// Another build may compute otherwise, so a bound must be checked again.
std::string stamp_of(const Selection& selection) {
  std::string builds;
  for (const Target& target : selection.targets) {
    for (const Target::Member& member : target.members) builds += build_key(*member.device);
  }
  return digest_of(builds);
}

std::string identity_of(const OverlayImage& image) { return image.info().name + '\n' + image.info().signature; }

}  // namespace

void note_image(const Folder& folder, const std::string& model_digest, const Selection& selection,
                const OverlayImage& image) {
  folder.write_part(file_name(model_digest, selection), stamp_of(selection), to_tensor(identity_of(image)));
}

std::shared_ptr<const OverlayImage> recall_image(const Folder& folder, const std::string& model_digest,
                                                 const Selection& selection, const OverlayImages& candidates) {
  const Tensor noted = folder.read_part(file_name(model_digest, selection), stamp_of(selection));
  for (const auto& image : candidates) {
    if (noted && text_of(noted.bytes()) == identity_of(*image)) return image;
  }
  return nullptr;
}

}  // namespace tercet::cache
