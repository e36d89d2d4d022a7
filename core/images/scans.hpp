#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <string>

#include "tercet/plugin/graph.hpp"

namespace tercet {

/// The answers that `scan_once` keeps about a graph's constants. The graph must outlive it.
class Scans {
 public:
  /// While it lives, `scan_once` on this thread uses these answers.
  class InUse {
   public:
    explicit InUse(Scans& scans);
    InUse(const InUse&) = delete;
    InUse& operator=(const InUse&) = delete;
    ~InUse();

   private:
    Scans* previous_;
  };

  explicit Scans(const Graph& graph);

  bool answer(const Tensor& weights, const std::string& question, const std::function<bool()>& scan);

 private:
  std::mutex mutex_;
  /// By where a constant starts, and its size. Any other tensor's address may be used again.
  std::map<std::pair<const std::byte*, std::size_t>, std::map<std::string, bool>> answers_;
};

}  // namespace tercet
