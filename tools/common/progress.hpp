#pragma once

#include <functional>
#include <memory>
#include <string>

namespace tercet::apps {

/// A bar on standard error while it lives, if that is a terminal and the work takes long enough to notice.
/// A thread of its own draws it, so the work pays nothing. Print nothing else meanwhile.
class Progress {
 public:
  /// That thread calls `share` for how much is done, from 0 to 1. Without it the bar only shows activity.
  explicit Progress(std::string label, std::function<double()> share = {});
  /// Wipes the bar.
  ~Progress();

 private:
  class Painter;
  std::unique_ptr<Painter> painter_;
};

}  // namespace tercet::apps
