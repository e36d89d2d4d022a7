#pragma once

#include <memory>
#include <string>
#include <vector>

#include "tercet/infer_request.hpp"
#include "tercet/options.hpp"
#include "tercet/port.hpp"

namespace tercet {

class Program;

/// A model made ready for a device. Safe to share between threads; independent of its `Core` and `Model`.
class CompiledModel {
 public:
  explicit CompiledModel(std::shared_ptr<const Program> program);

  const std::vector<Port>& inputs() const;
  const std::vector<Port>& outputs() const;
  /// The device that runs it, by its full name; for HETERO and MULTI, with the full name of each.
  const std::string& device() const;
  /// Why AUTO took that device; empty if it was named.
  const std::string& device_reason() const;
  /// Whether compiling was spared, by `cache_dir` or an exported model.
  bool was_precompiled() const;
  /// The options in force: `streams` and `threads` are never 0 here. `streams` adds up all devices'.
  const CompileOptions& options() const;
  /// How many requests in flight keep the device busy.
  int optimal_request_count() const;

  InferRequest create_infer_request() const;

 private:
  std::shared_ptr<const Program> program_;
};

}  // namespace tercet
