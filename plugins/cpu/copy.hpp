#pragma once

#include "plugins/cpu/loop_nest.hpp"

namespace tercet::cpu {

/// A step that copies between two views of one shape and type.
class Copy {
 public:
  Copy(const View& to, const View& from);
  void operator()(const Frame& frame) const;

 private:
  LoopNest nest_;
  Address to_;
  Address from_;
  ElementType type_;
};

}  // namespace tercet::cpu
