#include "plugins/fpga_dla/design/search.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <set>
#include <tuple>

#include "plugins/fpga_dla/compiler/estimate.hpp"
#include "plugins/fpga_dla/design/area_model.hpp"
#include "tercet/error.hpp"
#include "tercet/plugin/axes.hpp"
#include "tercet/plugin/parallel.hpp"

namespace tercet::fpga {
namespace {

struct Range {
  int least, most;
};

namespace range {
#define TERCET_DLA_DECLARE(name, least, most, initial) [[maybe_unused]] constexpr Range name{least, most};
TERCET_DLA_PARAMETERS(TERCET_DLA_DECLARE)
#undef TERCET_DLA_DECLARE
}  // namespace range

/// A block RAM at its widest has so many rows, so a shallower RAM saves nothing.
constexpr int block_rows = 512;
/// How many of the best designs have been tried with other memories when the search ends.
constexpr std::size_t leaders = 24;
/// Arrays with so many times fewer multipliers than would fit are slow to model, and not worth it.
constexpr int widest_to_narrowest = 8;

int power_of_two_below(int value) { return static_cast<int>(std::bit_floor(static_cast<unsigned>(value))); }

bool is_legal(const Architecture& architecture) {
  try {
    check(architecture);
    return true;
  } catch (const Error&) {
    return false;
  }
}

/// Tries every array that fits, and then other memories for the best designs, until those stay the best.
class Search {
 public:
  Search(std::span<const Workload> workloads, const Design& reference, const Budget& budget)
      : workloads_(workloads), reference_(reference), budget_(budget) {}

  std::vector<Design> run() {
    offer_arrays();
    if (fits(reference_.architecture)) offer(reference_.architecture);
    while (!offered_.empty()) {
      try_offers();
      for (std::size_t place = 0; place < std::min(leaders, designs_.size()); ++place) {
        offer_other_memories(designs_[place].architecture);
      }
    }
    return std::move(designs_);
  }

 private:
  bool fits(const Architecture& architecture) const {
    const Resources needs = modelled_resources(architecture, budget_.most.family);
    return needs.luts <= budget_.most.luts && needs.dsp_blocks <= budget_.most.dsp_blocks &&
           needs.block_rams <= budget_.most.block_rams && architecture.bus_bytes <= budget_.bus_bytes;
  }

  void offer(const Architecture& architecture) {
    if (seen_.insert(architecture.hash()).second) offered_.push_back(architecture);
  }

  /// Gives the stream buffer all the memory that is left. False if the rest does not fit, or is not legal.
  bool offer_filled(Architecture a) {
    a.bus_bytes = std::min(power_of_two_below(budget_.bus_bytes), a.word_bytes());
    a.buffer_words = range::buffer_words.most;
    if (!is_legal(a)) return false;
    while (!fits(a)) {
      a.buffer_words -= std::min(block_rows * a.buffer_banks, a.buffer_words / 2);
      if (a.buffer_words < range::buffer_words.least) return false;
    }
    offer(a);
    return true;
  }

  /// With two banks for each slot if they fit, since slots that meet in a bank wait for each other.
  void offer_array(int lanes, int elements, int slots) {
    Architecture a = reference_.architecture;
    a.c_vec = lanes;
    a.k_vec = elements;
    a.tile_slots = slots;
    a.filter_lines = power_of_two_below(block_rows / a.passes());
    for (const int banks : {4 * slots - 1, 2 * slots - 1, slots}) {
      a.buffer_banks = std::min(power_of_two_below(banks), range::buffer_banks.most);
      if (offer_filled(a)) return;
    }
  }

  void offer_arrays() {
    const int sharing = reference_.architecture.products_per_multiplier;
    for (int lanes = range::c_vec.least; lanes <= range::c_vec.most; lanes *= 2) {
      for (int slots = range::tile_slots.least; slots <= range::tile_slots.most; ++slots) {
        // More elements than a number of passes needs would be idle.
        for (int passes = 1; passes <= lanes; ++passes) {
          offer_array(lanes, round_up(ceil_div(lanes, passes), sharing), slots);
        }
      }
    }
    if (offered_.empty()) return;
    const int most = std::ranges::max(offered_, {}, &Architecture::multipliers).multipliers();
    std::erase_if(offered_, [&](const Architecture& a) { return a.multipliers() * widest_to_narrowest < most; });
  }

  void offer_other_memories(const Architecture& centre) {
    for (const int banks : {centre.buffer_banks / 2, centre.buffer_banks, centre.buffer_banks * 2}) {
      for (const int lines : {centre.filter_lines / 2, centre.filter_lines, centre.filter_lines * 2}) {
        Architecture a = centre;
        a.buffer_banks = banks;
        a.filter_lines = lines;
        offer_filled(a);
      }
    }
  }

  bool runs_enough(const Design& design) const {
    return std::ranges::equal(design.ranks, reference_.ranks, [](const ImageRank& own, const ImageRank& other) {
      return own.fault.empty() && own.share >= other.share;
    });
  }

  void try_offers() {
    std::vector<Design> tried(offered_.size());
    for_ranges(std::ssize(tried), 1, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t index = begin; index < end; ++index) {
        tried[index] = model_design(offered_[index], budget_.most.family, workloads_);
      }
    });
    offered_.clear();
    for (Design& design : tried) {
      if (runs_enough(design)) designs_.push_back(std::move(design));
    }
    std::ranges::stable_sort(designs_, {}, [](const Design& design) {
      return std::tuple(design.seconds, design.resources.luts, design.resources.block_rams);
    });
  }

  std::span<const Workload> workloads_;
  const Design& reference_;
  Budget budget_;
  std::set<std::uint32_t> seen_;
  std::vector<Architecture> offered_;
  std::vector<Design> designs_;
};

}  // namespace

Design model_design(const Architecture& architecture, Family family, std::span<const Workload> workloads) {
  Design design{architecture, modelled_resources(architecture, family), {}, 1};
  for (const Workload& workload : workloads) {
    design.ranks.push_back(rank_architecture(workload, architecture));
    design.seconds *= std::pow(design.ranks.back().seconds, 1.0 / workloads.size());
  }
  return design;
}

std::vector<Design> explore(std::span<const Workload> workloads, const Design& reference, const Budget& budget) {
  return Search(workloads, reference, budget).run();
}

}  // namespace tercet::fpga
