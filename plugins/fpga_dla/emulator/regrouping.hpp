#pragma once

#include <functional>
#include <span>
#include <vector>

#include "plugins/fpga_dla/emulator/slab.hpp"

namespace tercet::fpga {

/// False if the compute breaks a limit of the softmax or the permute block.
bool is_well_regrouped(const Compute& compute, int lanes);

/// The end of the crossbar: Pool, softmax or permute, which each give other words than they take.
class Regrouper {
 public:
  using Write = std::function<void(const RowPlace& place, std::int64_t column, const Half* word)>;

  Regrouper(const Compute& compute, int lanes, Write write);

  /// Takes the compute's rows in order.
  void add_row(const RowPlace& place, const Half* row);
  bool overflowed() const { return round_.overflowed(); }

 private:
  void pool(const RowPlace& place, const Half* row);
  void add_to_group(const Half* word);
  const Half* finish_group();
  void softmax(const RowPlace& place, const Half* row);
  void permute(const RowPlace& place, const Half* row);

  const Compute* compute_;
  std::int64_t lanes_;
  Write write_;
  std::vector<Half> word_;
  Rounder round_;

  // Of Pool's group so far.
  std::vector<std::uint64_t> sums_;
  bool is_empty_ = true;
  // Of the softmax's image so far.
  std::int64_t top_ = 0;
  std::uint64_t total_ = 0;
};

}  // namespace tercet::fpga
