#pragma once

#include <tuple>

#include "plugins/fpga_dla/compiler/scheduling/stream.hpp"
#include "plugins/fpga_dla/compiler/scheduling/stretch.hpp"

namespace tercet::fpga {

/// Where things lie in memory, in bytes. Constants count from the end of the instructions, and the rest from the job's
/// data.
struct Addresses {
  struct Weights {
    std::int64_t filters = 0;
    std::int64_t biases = 0;
    std::int64_t table = 0;
  };

  Ints storages;
  std::vector<Weights> sweeps;
};

/// Writes the loads and computes of stretches, and leaves out loads of what is still on chip.
class Emitter {
 public:
  Emitter(const Architecture& architecture, const LoweredGraph& graph, std::span<const Life> lives,
          const Addresses& addresses, Stream& stream);

  /// Runs the stretch on its first so many images.
  void emit(const Stretch& stretch, std::int64_t images);

  /// Whether every filter, bias and table that it has loaded is still on chip.
  bool keeps_all() const { return !filters_.has_wrapped() && !biases_.has_wrapped() && tables_loaded_ <= 1; }

 private:
  /// A cache that is filled round and round.
  class Ring {
   public:
    /// The sweep that has the weights, the mode that they are packed for, and the first and the number of their blocks.
    using Key = std::tuple<std::size_t, Mode, std::int64_t, std::int64_t>;
    struct Place {
      Range entries;
      bool is_new;
    };

    explicit Ring(std::int64_t size) : size_(size) {}
    Place find(const Key& key, std::int64_t entries);
    bool has_wrapped() const { return head_ > size_; }
    std::int64_t index(const Place& place) const { return place.entries.first % size_; }
    Range overwritten(const Place& place) const { return {place.entries.first - size_, place.entries.count}; }

   private:
    std::int64_t size_;
    std::int64_t head_ = 0;
    std::map<Key, std::int64_t> starts_;
  };

  /// Slots of the scratch words that one input of a sweep takes in turn.
  struct Staging {
    std::int64_t address;
    std::int64_t slot_words;
    std::int64_t slots;
    std::int64_t loads = 0;
    std::optional<Region> latest;
  };

  void emit_sweep(std::size_t index);
  void emit_tile(std::size_t index, const Box& tile, Staging& inputs, Staging& operands);
  /// Where the view's storage is for the present group: on chip, or in memory from its own start.
  Region home_of(const View& view) const;
  /// A region of the buffer that has the box.
  Region fetch(const View& view, const Box& box, std::size_t pass, Staging& staging);
  /// So many words, from the `first` of those at `address`.
  Load constant_load(Target target, std::int64_t address, std::int64_t first, std::int64_t words,
                     std::int64_t destination) const;
  std::int64_t fetch_filters(std::size_t index, Mode mode, Range blocks, std::vector<Access>& accesses);
  std::int64_t fetch_biases(std::size_t index, Mode mode, Range blocks, std::vector<Access>& accesses);
  void fetch_table(std::size_t index, std::vector<Access>& accesses);

  const Architecture& architecture_;
  const LoweredGraph& graph_;
  std::span<const Life> lives_;
  const Addresses& addresses_;
  Stream& stream_;
  Ring filters_;
  Ring biases_;
  const Lanes* table_ = nullptr;
  int tables_loaded_ = 0;
  const Stretch* stretch_ = nullptr;
  Range group_;
};

}  // namespace tercet::fpga
