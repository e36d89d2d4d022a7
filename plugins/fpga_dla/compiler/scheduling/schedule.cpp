#include "plugins/fpga_dla/compiler/scheduling/schedule.hpp"

#include <algorithm>
#include <utility>

#include "plugins/fpga_dla/compiler/scheduling/emitter.hpp"
#include "plugins/fpga_dla/timing/cycle_model.hpp"
#include "tercet/plugin/arena_layout.hpp"
#include "tercet/plugin/axes.hpp"
#include "tercet/plugin/fail.hpp"

namespace tercet::fpga {
namespace {

bool is_flat(const Sweep& sweep) {
  return sweep.rows.count * sweep.columns.count == 1 && sweep.input.height * sweep.input.width == 1;
}

std::string kernel_name(const Sweep& sweep, Mode mode) {
  switch (mode) {
    case Mode::direct: return "direct";
    case Mode::winograd: return "winograd";
    case Mode::vector: return "vector";
    case Mode::depthwise: return "depthwise";
    default: break;
  }
  if (sweep.needs_all_blocks()) return sweep.crossbar.norm_window != 0 ? "norm" : "softmax";
  return sweep.permutes() ? "permute" : sweep.steps() > 1 ? "maximum" : "crossbar";
}

class Scheduler {
 public:
  Scheduler(const Architecture& architecture, const LoweredGraph& graph)
      : architecture_(architecture),
        graph_(graph),
        lives_(find_lives(graph)),
        addresses_{Ints(graph.storages.size()), std::vector<Addresses::Weights>(graph.sweeps.size())},
        program_{.architecture_hash = architecture.hash(),
                 .passes = graph.passes,
                 .inputs = graph.inputs,
                 .full_lengths = graph.full_lengths,
                 .outputs = graph.outputs} {}

  Program run(WeightPacker& packer) {
    // Planning takes time in proportion to the tensors, so one that can never fit is refused first.
    for (const Storage& storage : graph_.storages) {
      const bool is_port = storage.kind != Storage::Kind::computed;
      require_memory(storage.blocks * storage.positions * (is_port ? storage.images : 1) *
                     architecture_.feature_bytes());
    }
    find_stretches();
    lay_out_data();
    lay_out_constants(packer);
    require_memory(program_.image_bytes + packer.counted_bytes() + program_.data_bytes);

    Stream stream(architecture_);
    Emitter emitter(architecture_, graph_, lives_, addresses_, stream);
    const auto emit_all = [&] {
      for (const Stretch& stretch : stretches_) emitter.emit(stretch, graph_.sweeps[stretch.first].images);
    };
    emit_all();
    if (architecture_.has_recurrent && emitter.keeps_all()) {
      program_.preload = stream.take_weight_loads();
      emit_all();
    }
    stream.finish(program_);
    put_instructions_first();
    require_memory(program_.image_bytes + program_.data_bytes);
    return std::move(program_);
  }

 private:
  void require_memory(std::int64_t bytes) const {
    if (static_cast<std::uint64_t>(bytes) > architecture_.memory_bytes()) {
      fail("the network needs at least {} MB of device memory, and the image '{}' has {} MB", ceil_div(bytes, 1 << 20),
           architecture_.name, architecture_.memory_bytes() >> 20);
    }
  }

  /// Fully connected layers at the end are a stretch of their own, so that they can take more images at a time.
  void find_stretches() {
    const std::vector<Sweep>& sweeps = graph_.sweeps;
    for (std::size_t first = 0, end = 0; first < sweeps.size(); first = end) {
      while (end < sweeps.size() && sweeps[end].images == sweeps[first].images) ++end;
      std::size_t middle = end;
      while (sweeps[first].images > 1 && middle > first && is_flat(sweeps[middle - 1])) --middle;
      if (first < middle) stretches_.push_back(best_stretch(first, middle));
      if (middle < end) stretches_.push_back(best_stretch(middle, end));
    }
  }

  /// Few images at a time keep tensors on chip, and many share each load of filters.
  Stretch best_stretch(std::size_t first, std::size_t end) const {
    constexpr int patience = 3;
    const std::int64_t images = graph_.sweeps[first].images;
    if (images == 1) return plan_stretch(architecture_, graph_, lives_, first, end, 1);
    std::optional<Stretch> best;
    std::int64_t fewest = 0;
    int misses = 0;
    for (std::int64_t most = 1, group = 0; group < images && misses < patience; most += ceil_div(most, 2)) {
      const std::int64_t even = ceil_div(images, ceil_div(images, most));
      if (std::exchange(group, even) == even) continue;
      Stretch stretch = plan_stretch(architecture_, graph_, lives_, first, end, group);
      const std::int64_t groups = ceil_div(images, group);
      const std::int64_t tried = std::min<std::int64_t>(groups, 2);
      const std::int64_t cycles = cycles_of(stretch, std::min(tried * group, images)) * groups / tried;
      if (best && cycles >= fewest) {
        ++misses;
        continue;
      }
      best = std::move(stretch);
      fewest = cycles;
      misses = 0;
    }
    return *best;
  }

  std::int64_t cycles_of(const Stretch& stretch, std::int64_t images) const {
    Stream stream(architecture_);
    Emitter(architecture_, graph_, lives_, addresses_, stream).emit(stretch, images);
    Program trial;
    stream.finish(trial);
    return std::ranges::max(finish_cycles(architecture_, trial.instructions));
  }

  /// The time for which a storage needs memory, and how much; no bytes if it needs none there.
  BufferLife memory_life(std::size_t index) const {
    const Storage& storage = graph_.storages[index];
    const auto bytes = [&](std::int64_t images) -> std::size_t {
      return storage.blocks * images * storage.positions * architecture_.feature_bytes();
    };
    const Life& life = lives_[index];
    if (storage.kind == Storage::Kind::constant) return {};
    if (storage.kind != Storage::Kind::computed) return {bytes(storage.images), 0, graph_.sweeps.size()};
    if (life.writers == 0) return {};

    const auto stretch_at = [&](std::size_t sweep) -> const Stretch& {
      return *std::ranges::upper_bound(stretches_, sweep, {}, &Stretch::end);
    };
    const Stretch& stretch = stretch_at(life.first);
    if (stretch.on_chip.contains(index)) return {};
    if (stretch.owns(storage, life)) return {bytes(stretch.group), life.first, life.last};
    // A stretch runs again for each group, so what it shares with others lasts all through it.
    return {bytes(storage.images), stretch.first, stretch_at(life.last).end - 1};
  }

  void lay_out_data() {
    std::vector<std::pair<BufferLife, std::size_t>> needs;
    for (std::size_t index = 0; index < graph_.storages.size(); ++index) {
      if (const BufferLife life = memory_life(index); life.bytes > 0) needs.emplace_back(life, index);
    }
    std::ranges::stable_sort(needs, {}, [](const auto& need) { return need.first.first; });
    std::vector<BufferLife> buffers(needs.size());
    std::ranges::transform(needs, buffers.begin(), [](const auto& need) { return need.first; });
    const ArenaLayout arena = lay_out_arena(buffers, architecture_.bus_bytes);
    for (std::size_t place = 0; place < needs.size(); ++place) {
      addresses_.storages[needs[place].second] = arena.offsets[place];
    }
    program_.data_bytes = round_up(static_cast<std::int64_t>(arena.bytes), architecture_.bus_bytes);

    const auto locate = [&](Layout& layout, std::size_t index) {
      const Storage& storage = graph_.storages[index];
      layout.address = addresses_.storages[index] +
                       layout.address * storage.images * storage.positions * architecture_.feature_bytes();
    };
    for (std::size_t port = 0; port < program_.inputs.size(); ++port) {
      locate(program_.inputs[port].layout, graph_.input_storages[port]);
    }
    for (std::size_t port = 0; port < program_.outputs.size(); ++port) {
      if (auto& layout = program_.outputs[port].layout) locate(*layout, graph_.output_storages[port]);
    }
  }

  void lay_out_constants(WeightPacker& packer) {
    std::map<const Bytes*, std::int64_t> known;
    const auto add = [&](const std::shared_ptr<const Bytes>& bytes) -> std::int64_t {
      if (bytes->empty()) return 0;
      const auto [entry, is_new] = known.try_emplace(bytes.get(), program_.image_bytes);
      if (is_new) {
        program_.image.push_back({program_.image_bytes, bytes});
        program_.image_bytes += std::ssize(*bytes);
        require_memory(program_.image_bytes);
      }
      return entry->second;
    };
    std::map<const Lanes*, std::shared_ptr<const Bytes>> packed_lanes;
    const auto pack = [&](const std::shared_ptr<const Lanes>& lanes, Target target) {
      std::shared_ptr<const Bytes>& bytes = packed_lanes[lanes.get()];
      if (!bytes) bytes = std::make_shared<const Bytes>(pack_for_bus(architecture_, target, *lanes));
      return bytes;
    };
    for (std::size_t index = 0; index < graph_.storages.size(); ++index) {
      if (graph_.storages[index].constant)
        addresses_.storages[index] = add(pack(graph_.storages[index].constant, Target::features));
    }
    std::vector<bool> repeats(graph_.passes.size());
    for (const Stretch& stretch : stretches_) {
      for (std::size_t index = stretch.first; index < stretch.end; ++index) {
        const Sweep& sweep = graph_.sweeps[index];
        const Mode mode = stretch.tilings[index - stretch.first].mode;
        std::string& kernel = program_.passes[sweep.pass].kernel;
        // A recurrent layer is named after its products.
        if (sweep.weights_of || !repeats[sweep.pass]) kernel = kernel_name(sweep, mode);
        if (sweep.weights_of) repeats[sweep.pass] = true;
        if (sweep.table) addresses_.sweeps[index].table = add(pack(sweep.table, Target::table));
        if (!sweep.has_biases()) continue;
        const std::shared_ptr<const PackedWeights> packed =
            packer.pack(graph_.sweeps[sweep.weights_of.value_or(index)], mode);
        addresses_.sweeps[index].filters = add({packed, &packed->filters});
        addresses_.sweeps[index].biases = add({packed, &packed->biases});
      }
    }
  }

  void put_instructions_first() {
    if (program_.instructions.empty()) return;
    const std::int64_t each = instruction_words(architecture_) * architecture_.bus_bytes;
    program_.preload_address = each * std::ssize(program_.instructions);
    const std::int64_t size = program_.preload_address + each * std::ssize(program_.preload);
    Bytes code(size);
    const auto encode_job = [&](std::vector<Instruction>& job, std::int64_t address) {
      for (std::span<std::byte> bytes = std::span(code).subspan(address); Instruction& instruction : job) {
        if (!instruction.is_compute && !instruction.load.from_data) {
          instruction.load.source += (size - address) / architecture_.unit_bytes();
        }
        encode(instruction, bytes.first(each));
        bytes = bytes.subspan(each);
      }
    };
    encode_job(program_.instructions, 0);
    encode_job(program_.preload, program_.preload_address);
    for (Segment& segment : program_.image) segment.address += size;
    program_.image.insert(program_.image.begin(), {0, std::make_shared<const Bytes>(std::move(code))});
    program_.image_bytes += size;
  }

  const Architecture& architecture_;
  const LoweredGraph& graph_;
  std::vector<Life> lives_;
  std::vector<Stretch> stretches_;
  Addresses addresses_;
  Program program_;
};

}  // namespace

Program schedule(const Architecture& architecture, const LoweredGraph& graph, WeightPacker& packer) {
  return Scheduler(architecture, graph).run(packer);
}

}  // namespace tercet::fpga
