#include "plugins/fpga_dla/compiler/scheduling/stretch.hpp"

#include <algorithm>
#include <set>

namespace tercet::fpga {
namespace {

struct Resident {
  std::size_t storage;
  Range words;
};
using Residents = std::vector<Resident>;

std::vector<Range> gaps_between(Residents residents, std::int64_t size) {
  std::ranges::sort(residents, {}, [](const Resident& resident) { return resident.words.first; });
  std::vector<Range> gaps;
  std::int64_t next = 0;
  for (const Resident& resident : residents) {
    if (resident.words.first > next) gaps.push_back({next, resident.words.first - next});
    next = std::max(next, resident.words.end());
  }
  gaps.push_back({next, size - next});
  return gaps;
}

/// Goes through the sweeps, and gives each new storage a place. Where the buffer is too full, it sends the largest
/// storage to memory, and goes back to where that began.
class BufferAllocator {
 public:
  BufferAllocator(const Architecture& architecture, const LoweredGraph& graph, std::span<const Life> lives,
                  Stretch& stretch)
      : size_(architecture.buffer_words), graph_(graph), lives_(lives), stretch_(stretch) {}

  void run() {
    std::vector<Residents> before(stretch_.end - stretch_.first + 1);
    stretch_.scratch.resize(stretch_.end - stretch_.first);
    for (std::size_t index = stretch_.first; index < stretch_.end;) {
      Residents residents = before[index - stretch_.first];
      const bool placed = place_output(index, residents);
      const Range scratch = largest_gap(residents);
      if (placed && scratch.count >= wanted_scratch(graph_.sweeps[index])) {
        stretch_.scratch[index - stretch_.first] = scratch;
        before[index + 1 - stretch_.first] = survivors(std::move(residents), index);
        ++index;
        continue;
      }
      if (!placed) residents.push_back({graph_.sweeps[index].output.storage, {}});
      const std::size_t victim =
          std::ranges::max(residents, {}, [&](const Resident& resident) { return words_of(resident.storage); }).storage;
      evicted_.insert(victim);
      stretch_.on_chip.erase(victim);
      index = lives_[victim].first;
    }
  }

 private:
  std::int64_t words_of(std::size_t index) const {
    const Storage& storage = graph_.storages[index];
    return storage.blocks * std::min(storage.images, stretch_.group) * storage.positions;
  }

  Range largest_gap(Residents residents) const {
    return std::ranges::max(gaps_between(std::move(residents), size_), {}, &Range::count);
  }

  Residents survivors(Residents residents, std::size_t index) const {
    std::erase_if(residents, [&](const Resident& resident) { return lives_[resident.storage].last <= index; });
    return residents;
  }

  /// Enough to stage in tiles of a good size.
  std::int64_t wanted_scratch(const Sweep& sweep) const {
    const auto staged = [&](const View& view) {
      return stretch_.on_chip.contains(view.storage) ? 0 : words_of(view.storage);
    };
    return std::min(staged(sweep.input) + (sweep.operand ? staged(*sweep.operand) : 0),
                    std::max(sweep.least_words(), size_ / 4));
  }

  /// A storage that the sweep is the last to read, each word just before it writes the like word of its output.
  std::optional<std::size_t> overwritable(std::size_t index) const {
    const Sweep& sweep = graph_.sweeps[index];
    const Storage& output = graph_.storages[sweep.output.storage];
    const auto is_like_output = [&](const View& view) {
      const Storage& storage = graph_.storages[view.storage];
      return storage.blocks == sweep.blocks && storage.images == sweep.images && view.height == sweep.rows.count &&
             view.width == sweep.columns.count;
    };
    const auto is_free = [&](const View& view) {
      return stretch_.on_chip.contains(view.storage) && lives_[view.storage].last == index && is_like_output(view);
    };
    const auto is_plain = [](const Axis& axis) {
      return axis.output_start == 0 && axis.output_step == 1 && axis.operand_start == 0;
    };
    const auto is_pointwise = [](const Axis& axis) { return axis.taps == 1 && axis.start == 0 && axis.stride == 1; };
    if (lives_[sweep.output.storage].writers > 1 || sweep.scatter || !is_like_output(sweep.output) ||
        output.positions != sweep.rows.count * sweep.columns.count || !is_plain(sweep.rows) ||
        !is_plain(sweep.columns)) {
      return {};
    }
    const bool reads_in_step = sweep.mode != Mode::direct && is_pointwise(sweep.rows) && is_pointwise(sweep.columns);
    const bool reads_twice = sweep.operand && sweep.operand->storage == sweep.input.storage;
    if (sweep.operand && !reads_twice && is_free(*sweep.operand)) return sweep.operand->storage;
    if (reads_in_step && is_free(sweep.input) && (!reads_twice || is_like_output(*sweep.operand))) {
      return sweep.input.storage;
    }
    return {};
  }

  /// False if the sweep starts a storage that may stay on chip, and there is no room.
  bool place_output(std::size_t index, Residents& residents) {
    const std::size_t output = graph_.sweeps[index].output.storage;
    const Storage& storage = graph_.storages[output];
    if (lives_[output].first != index || !stretch_.owns(storage, lives_[output]) || evicted_.contains(output) ||
        words_of(output) > size_ || lives_[output].side > longest_side) {
      return true;
    }
    const std::optional<std::size_t> donor = overwritable(index);
    const std::optional<std::int64_t> address = donor ? stretch_.on_chip.at(*donor) : best_address(index, residents);
    if (!address) return false;
    stretch_.on_chip[output] = *address;
    residents.push_back({output, {*address, words_of(output)}});
    return true;
  }

  /// At that end of a gap which leaves the next sweep the longest free run.
  std::optional<std::int64_t> best_address(std::size_t index, const Residents& residents) const {
    const std::size_t output = graph_.sweeps[index].output.storage;
    const std::int64_t words = words_of(output);
    std::optional<std::int64_t> best;
    std::int64_t most_room = -1;
    for (const Range gap : gaps_between(residents, size_)) {
      if (gap.count < words) continue;
      for (const std::int64_t address : {gap.first, gap.end() - words}) {
        Residents next = survivors(residents, index);
        next.push_back({output, {address, words}});
        const std::int64_t room = largest_gap(std::move(next)).count;
        if (room <= most_room) continue;
        most_room = room;
        best = address;
      }
    }
    return best;
  }

  std::int64_t size_;
  const LoweredGraph& graph_;
  std::span<const Life> lives_;
  Stretch& stretch_;
  std::set<std::size_t> evicted_;
};

}  // namespace

std::vector<Life> find_lives(const LoweredGraph& graph) {
  std::vector<Life> lives(graph.storages.size());
  for (std::size_t index = 0; index < graph.sweeps.size(); ++index) {
    const Sweep& sweep = graph.sweeps[index];
    for (const View& view : {sweep.input, sweep.operand.value_or(sweep.input), sweep.output}) {
      lives[view.storage].first = std::min(lives[view.storage].first, index);
      lives[view.storage].last = index;
      lives[view.storage].side = std::max({lives[view.storage].side, view.height, view.width});
    }
    ++lives[sweep.output.storage].writers;
  }
  return lives;
}

Stretch plan_stretch(const Architecture& architecture, const LoweredGraph& graph, std::span<const Life> lives,
                     std::size_t first, std::size_t end, std::int64_t group) {
  Stretch stretch{.first = first, .end = end, .group = group};
  BufferAllocator(architecture, graph, lives, stretch).run();
  for (std::size_t index = first; index < end; ++index) {
    const Sweep& sweep = graph.sweeps[index];
    const Surroundings surroundings{
        .images = group,
        .scratch_words = stretch.scratch[index - first].count,
        .stages_input = !stretch.on_chip.contains(sweep.input.storage),
        .stages_operand = sweep.operand && !stretch.on_chip.contains(sweep.operand->storage),
        .writes_memory = !stretch.on_chip.contains(sweep.output.storage)};
    stretch.tilings.push_back(choose_tiling(architecture, graph.storages, sweep, surroundings));
  }
  return stretch;
}

}  // namespace tercet::fpga
