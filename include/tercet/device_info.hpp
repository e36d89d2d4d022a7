#pragma once

#include <string>
#include <vector>

#include "tercet/options.hpp"

namespace tercet {

struct DeviceInfo {
  /// What `compile_model` takes, such as "CPU".
  std::string name;
  /// The hardware, in words.
  std::string description;
  /// Empty for an FPGA, whose image decides the arithmetic.
  std::vector<Precision> precisions;
  /// Why the device cannot be used, such as a plugin that does not load; empty if it can.
  std::string fault{};
  /// Whether tensors must be copied to it, so that HETERO gives it no part too light to pay for that.
  bool has_own_memory = false;
  /// Whether it is graphics hardware, which AUTO may pick; false for OpenCL on the processor.
  bool is_real_gpu = false;
  /// An estimate of its peak in f32, from which AUTO tells whether a model gains on it; 0 if unknown.
  double peak_gflops = 0;
};

/// Where a layer of the optimised model would run.
struct LayerPlacement {
  /// The source model's layers that it stands for; never empty.
  std::vector<std::string> layers;
  std::string op;
  /// Empty if the device cannot run it.
  std::string device;
  /// Why it cannot, or why HETERO passed over the devices before this one; otherwise empty.
  std::string reason;
  /// The parts of a model run one after another, each on one device.
  std::size_t part = 0;
  /// The layers whose results it reads, by their places in the list.
  std::vector<std::size_t> sources{};
};

}  // namespace tercet
