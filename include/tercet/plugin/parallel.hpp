#pragma once

#include <cstdint>
#include <functional>

namespace tercet {

/// Calls `work(begin, end)` for ranges of `grain` items that make up `count`, on the threads of the current arena.
/// Unlike a bare `tbb::parallel_for`, it may be called under a lock and from the application's own tasks: it runs none
/// of those while it waits, and does all its work even if they are cancelled.
void for_ranges(std::int64_t count, std::int64_t grain, const std::function<void(std::int64_t, std::int64_t)>& work);

/// Tells ThreadSanitizer of an order that TBB ensures: all before `give` happens before all after a later `take`.
/// TBB's library is not instrumented, so each fork and each join needs one. In other builds it does nothing.
class Handover {
 public:
  void give();
  void take();
};

}  // namespace tercet
