#include "core/images/choice.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/images/sample_runs.hpp"
#include "tercet/plugin/fail.hpp"
#include "tercet/plugin/parallel.hpp"

namespace tercet {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

const ImageFamily* family_of(const Target::Member& member) { return member.device->images(); }

/// The first target with a device that takes images; images are judged on it.
const Target* judged_target(const Selection& selection) {
  const auto found = std::ranges::find_if(
      selection.targets, [](const Target& target) { return std::ranges::any_of(target.members, family_of); });
  return found != selection.targets.end() ? &*found : nullptr;
}

/// An image that leaves everything to the host is no use, however fast the host may be.
bool is_useless(const ImageRank& rank) { return !rank.fault.empty() || rank.cycles == 0; }

bool is_better(const ImageRank& a, const ImageRank& b) {
  const auto key = [](const ImageRank& rank) {
    return std::tuple(!rank.fault.empty(), is_useless(rank), rank.seconds);
  };
  return key(a) < key(b);
}

/// Those of the sorted ranks that may meet a bound. One that is of no use would meet any, by computing nothing.
std::span<ImageRank> eligible(std::vector<ImageRank>& ranks) {
  return {ranks.begin(), is_useless(ranks.front()) ? ranks.end() : std::ranges::find_if(ranks, is_useless)};
}

double peak_of(const OverlayImage& image) { return image.info().most_macs_per_cycle * image.info().clock_hz; }

class Chooser {
 public:
  Chooser(const Model& model, const Selection& selection, const OverlayImages& candidates)
      : model_(model),
        selection_(selection),
        options_(selection.options()),
        candidates_(candidates),
        workload_(model, *judged_target(selection)) {}

  /// With no bound. Where no image can be modelled, compiling for the usual one will tell whether that matters.
  ImageRank fastest_wide() const {
    // Far smaller images than the largest are slow to schedule, and can mostly be ruled out by its time.
    OverlayImages large;
    OverlayImages small;
    double most = 0;
    for (const auto& image : candidates_) most = std::max(most, image->info().is_narrow ? 0 : peak_of(*image));
    for (const auto& image : candidates_) {
      if (!image->info().is_narrow) (4 * peak_of(*image) >= most ? large : small).push_back(image);
    }
    ImageRank best{.image = candidates_.front()->info().name, .fault = "none is modelled"};
    for (const OverlayImages& images : {large, small}) {
      for (const ImageRank& rank : ranks_of(images, is_useless(best) ? infinity : best.seconds)) {
        if (rank.fault.empty() && is_better(rank, best)) best = rank;
      }
    }
    return best;
  }

  ImageRank fastest_within_bound() {
    std::vector<ImageRank> ranks = ranks_of(candidates_);
    std::string findings;
    for (ImageRank& rank : eligible(ranks)) {
      measure(rank);
      if (is_within_bound(rank)) return rank;
      findings += fmt::format("\n  {}: {}", rank.image, rank.error ? fmt::format("{:.2e}", *rank.error) : rank.fault);
    }
    fail("no image keeps the samples' error within {:g}:{}", *options_.max_error, findings);
  }

  std::vector<ImageRank> all() {
    std::vector<ImageRank> ranks = ranks_of(candidates_);
    const std::span<ImageRank> choices = eligible(ranks);
    const auto mark_first = [](std::span<ImageRank> among, const auto& qualifies) {
      if (const auto first = std::ranges::find_if(among, qualifies); first != among.end()) first->is_chosen = true;
    };
    if (!options_.max_error) {
      mark_first(ranks, [&](const ImageRank& rank) {
        return rank.fault.empty() && (!image_of(rank)->info().is_narrow || !options_.image.empty());
      });
    }
    if (options_.samples.empty()) return ranks;
    for (ImageRank& rank : ranks) measure(rank);
    if (options_.max_error) mark_first(choices, [&](const ImageRank& rank) { return is_within_bound(rank); });
    std::ranges::stable_sort(ranks, is_better);
    return ranks;
  }

  std::shared_ptr<const OverlayImage> image_of(const ImageRank& rank) const {
    return *std::ranges::find(candidates_, rank.image, [](const auto& image) { return image->info().name; });
  }

 private:
  /// Best first.
  std::vector<ImageRank> ranks_of(const OverlayImages& images, double seconds_to_beat = infinity) const {
    std::vector<ImageRank> ranks(images.size());
    for_ranges(images.size(), 1, [&](std::size_t index, std::size_t end) {
      for (; index < end; ++index) ranks[index] = workload_.rank(images[index], seconds_to_beat);
    });
    std::ranges::stable_sort(ranks, is_better);
    return ranks;
  }

  /// On the device itself, so that an image which it cannot load is passed over.
  void measure(ImageRank& rank) {
    if (!runs_) runs_.emplace(model_, options_.samples, *selection_.reference);
    try {
      rank.error = runs_->error_on(*judged_target(with_image(selection_, *image_of(rank))));
    } catch (const Error& error) {
      rank.fault = error.what();
    }
  }

  bool is_within_bound(const ImageRank& rank) const { return rank.error && rank.error <= options_.max_error; }

  const Model& model_;
  const Selection& selection_;
  const CompileOptions& options_;
  const OverlayImages& candidates_;
  Workload workload_;
  std::optional<SampleRuns> runs_;
};

}  // namespace

OverlayImages candidate_images(const Selection& selection) {
  OverlayImages images;
  for (const Target& target : selection.targets) {
    for (const Target::Member& member : target.members) {
      if (member.image) return {member.image};
      if (family_of(member) == nullptr) continue;
      const OverlayImages offers = family_of(member)->offers();
      if (images.empty()) images = offers;
      std::erase_if(images, [&](const auto& image) {
        return std::ranges::none_of(offers,
                                    [&](const auto& other) { return other->info().name == image->info().name; });
      });
      if (images.empty()) fail("{} has no image in common with the devices before it", member.info.name);
    }
  }
  return images;
}

bool needs_choice(const Selection& selection, const OverlayImages& candidates) {
  const auto is_wide = [](const auto& image) { return !image->info().is_narrow; };
  return selection.options().max_error || std::ranges::any_of(std::span(candidates).subspan(1), is_wide);
}

std::shared_ptr<const OverlayImage> choose_image(const Model& model, const Selection& selection,
                                                 const OverlayImages& candidates) {
  Chooser chooser(model, selection, candidates);
  return chooser.image_of(selection.options().max_error ? chooser.fastest_within_bound() : chooser.fastest_wide());
}

std::vector<ImageRank> rank_images(const Model& model, const Selection& selection) {
  const OverlayImages candidates = candidate_images(selection);
  if (candidates.empty()) fail("{} has no images to rank; name a device with an FPGA", selection.targets.front().name);
  return Chooser(model, selection, candidates).all();
}

Selection with_image(Selection selection, const OverlayImage& image) {
  for (Target& target : selection.targets) {
    for (Target::Member& member : target.members) {
      if (member.options.image.empty()) member.options.image = image.info().name;
      member.options.max_error.reset();
      member.options.samples.clear();
      if (family_of(member) != nullptr) member.image = family_of(member)->find(member.options.image);
    }
  }
  return selection;
}

}  // namespace tercet
