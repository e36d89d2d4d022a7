#pragma once

#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "tercet/image_rank.hpp"
#include "tercet/model.hpp"
#include "tercet/plugin/graph.hpp"

// For a device that is configured with one of several images. It describes them; core places a model on each, and
// chooses.
namespace tercet {

/// One run of a part of a model on an image.
struct PartEstimate {
  /// By what they are spent on, as `ImageRank::bound` names it.
  std::map<std::string, std::int64_t> cycles{};
  std::int64_t weight_bytes = 0;
};

/// Shared between threads.
class OverlayImage {
 public:
  struct Info {
    std::string name;
    std::string format;
    /// Changes with all that results depend on.
    std::string signature;
    /// Whether it is chosen only within an error bound.
    bool is_narrow = false;
    double clock_hz = 0;
    /// Of the source model's; no layer goes faster.
    double most_macs_per_cycle = 0;
  };

  virtual ~OverlayImage() = default;
  virtual Info info() const = 0;
  /// As `Device::refusal`.
  virtual std::string refusal(const Node& node, const Readers& readers) const = 0;
  /// The share of the image's room for weights that the node wants to keep from one request to the next.
  virtual double resident_share(const Node& node) const = 0;
  /// The graph is as `Device::compile` takes it, with every size known. Throws if it does not fit.
  virtual PartEstimate estimate(const Graph& graph) const = 0;
};

using OverlayImages = std::vector<std::shared_ptr<const OverlayImage>>;

class ImageFamily {
 public:
  virtual ~ImageFamily() = default;
  /// Those to choose from, at least one. The first is taken where nothing speaks for another.
  virtual OverlayImages offers() const = 0;
  /// For `CompileOptions::image`, which need not be on offer. Throws if there is none.
  virtual std::shared_ptr<const OverlayImage> find(const std::string& image) const = 0;
};

struct Target;

/// A model made ready to be modelled on many images. Its open sizes are those of the first sample, if there is one.
/// Otherwise the first axis is 1, and any other 224 in a tensor of four axes or more, and else 128.
class Workload {
 public:
  explicit Workload(const Model& model, std::string_view device = "HETERO:FPGA,CPU",
                    const CompileOptions& options = {});
  Workload(const Model& model, const Target& target);

  /// With this image in each of the devices that take images. Safe to call from several threads. It gives up, with a
  /// fault, once it is plain that the image cannot beat `seconds_to_beat`.
  ImageRank rank(const std::shared_ptr<const OverlayImage>& image,
                 double seconds_to_beat = std::numeric_limits<double>::infinity()) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

/// What `scan` gives, which reads all of `weights`. Within `Workload::rank`, it is called once for each question about
/// each of the model's constants, however many images ask.
bool scan_once(const Tensor& weights, const std::string& question, const std::function<bool()>& scan);

}  // namespace tercet
