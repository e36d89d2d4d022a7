#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tercet/shape.hpp"
#include "tercet/tensor.hpp"

namespace tercet {

/// Shapes by input name.
using InputShapes = std::map<std::string, PartialShape>;
/// The inputs of one inference, by name.
using SampleInputs = std::map<std::string, Tensor>;

struct ReadOptions {
  /// Replaces the shapes that the file declares, as `Model::reshape` does.
  InputShapes inputs{};
  /// Tensors that become the outputs, in this order. Layers that they do not need are left unread.
  std::vector<std::string> outputs{};
  /// For a definition that comes without its weights file: fills in seeded random weights, good only for timing.
  bool random_weights = false;
  /// For Kaldi: the network gives an output for every so many frames.
  int frame_subsampling = 1;
};

struct SaveOptions {
  /// Stores weights as f16, apart from tensors that f16's range would damage.
  bool compress_to_fp16 = false;
  /// Told the share of the weights written so far, from 0 to 1.
  std::function<void(double)> progress{};
};

enum class Hint : std::uint8_t {
  latency,    ///< One request at a time, on all threads.
  throughput  ///< Many requests at a time, each on few threads.
};

/// The arithmetic of a device. `DeviceInfo::precisions` lists those that it has.
enum class Precision : std::uint8_t { f32, f16, bf16, bfp16 };
std::string_view to_string(Precision precision);
std::optional<Precision> parse_precision(std::string_view name);

struct CompileOptions {
  Hint hint = Hint::latency;
  Precision precision = Precision::f32;
  /// Requests that run at the same time; 0 follows the hint.
  int streams = 0;
  /// Threads over all streams, at most as many as the process may use; 0 takes all of those.
  int threads = 0;
  /// Times each layer, for `InferRequest::counters`.
  bool profiling = false;
  /// Runs the graph passes. Turn it off only to find a fault.
  bool optimize = true;
  /// For the FPGA: the name of an overlay image, or the path of its folder. Empty takes the fastest FP16 image for
  /// the model.
  std::string image{};
  /// For HETERO: devices by the names of the source model's layers, in place of the order of priority.
  std::map<std::string, std::string> affinity{};
  /// A folder that keeps what compiling makes, so that the next start is quick. Empty keeps nothing.
  std::filesystem::path cache_dir{};
  /// For the GPU: times the choices of tile for each layer, and keeps the best in `cache_dir`.
  bool tune = false;
  /// For the FPGA: takes the fastest image, of any format, whose outputs for each of `samples` are at most so far from
  /// f32's, in relative L2 distance. It is an error if none is, or if a named `image` is not.
  std::optional<double> max_error{};
  /// Typical inputs. They also give the sizes that the model leaves open, for choosing an image.
  std::vector<SampleInputs> samples{};
};

}  // namespace tercet
