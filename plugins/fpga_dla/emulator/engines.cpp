#include "plugins/fpga_dla/emulator/engines.hpp"

#include <algorithm>

#include "plugins/fpga_dla/emulator/array.hpp"
#include "plugins/fpga_dla/emulator/crossbar.hpp"
#include "plugins/fpga_dla/emulator/regrouping.hpp"
#include "plugins/fpga_dla/isa/packing.hpp"
#include "plugins/fpga_dla/isa/stages.hpp"

namespace tercet::fpga {
namespace {

/// Bounds the results held at once. It is more than the longest row.
constexpr std::int64_t slab_words = std::int64_t{1} << Compute::width_bits;

std::int64_t wrapped(std::int64_t address) { return address & ((std::int64_t{1} << Load::source_bits) - 1); }

/// Empty, and a bus error, outside the memory.
std::span<std::byte> bytes_at(const DeviceMemory& memory, std::uint64_t address, int size, Outcome& outcome) {
  if (memory.contains(address, size)) return memory.region(address, size);
  outcome.bus_error = true;
  return {};
}

/// Takes a compute's words from the last block of the crossbar to the stream buffer or to memory.
class Writer {
 public:
  Writer(OnChip& chip, const DeviceMemory& memory, const Compute& compute, std::uint64_t data)
      : chip_(chip),
        memory_(memory),
        compute_(compute),
        data_(data),
        unit_bytes_(chip.architecture().unit_bytes()),
        packing_(packing_of(chip.architecture(), Target::features)),
        bus_words_(chip.architecture()),
        narrowed_(packing_.lanes) {}

  void write(const RowPlace& place, std::int64_t column, const Half* word) {
    const std::int64_t address = compute_.output + place.block * compute_.output_block_stride +
                                 place.image * compute_.output_image_stride + place.row * compute_.output_row_stride +
                                 column * compute_.output_column_stride;
    const int mantissa_bits = chip_.architecture().mantissa_bits;
    Half* const narrowed = compute_.to_memory ? narrowed_.data() : chip_.features(address);
    std::transform(word, word + packing_.lanes, narrowed, [&](Half x) { return round_.narrow(x, mantissa_bits); });
    if (!compute_.to_memory) return;
    bus_words_.add(wrapped(address), packing_.bytes() / unit_bytes_);
    const auto bytes = bytes_at(memory_, data_ + wrapped(address) * unit_bytes_, packing_.bytes(), outcome_);
    if (!bytes.empty()) packing_.pack(narrowed_, bytes);
  }

  Outcome outcome() const { return {bus_words_.count(), round_.overflowed(), outcome_.bus_error}; }

 private:
  OnChip& chip_;
  const DeviceMemory& memory_;
  const Compute& compute_;
  std::uint64_t data_;
  int unit_bytes_;
  Packing packing_;
  BusWordCounter bus_words_;
  std::vector<Half> narrowed_;
  Rounder round_;
  Outcome outcome_;
};

}  // namespace

bool is_well_formed(const Architecture& architecture, const Instruction& instruction) {
  const Load& load = instruction.load;
  if (!instruction.is_compute) {
    if (load.target == Target::depthwise_filters && !has_mode(architecture, Mode::depthwise)) return false;
    return load.target <= Target::table && std::min({load.words, load.rows, load.planes}) > 0;
  }
  const Compute& compute = instruction.compute;
  if (!has_mode(architecture, compute.mode) || (compute.twice && !architecture.is_binary())) return false;
  if (!is_well_regrouped(as_built(architecture, compute), architecture.c_vec)) return false;
  return compute.activation <= Activation::table && compute.eltwise <= Eltwise::multiply && compute.pool <= Pool::sum &&
         std::min({compute.blocks, compute.images, compute.height, compute.width, compute.steps()}) > 0;
}

Outcome Engines::run(const Instruction& instruction, const JobAddresses& job) {
  if (instruction.is_compute) return compute(as_built(chip_.architecture(), instruction.compute), job.data);
  return load(instruction.load, instruction.load.from_data ? job.data : job.program);
}

Outcome Engines::load(const Load& load, std::uint64_t base) {
  const Architecture& architecture = chip_.architecture();
  const Packing packing = packing_of(architecture, load.target);
  Outcome outcome{.bus_words = bus_words_read(architecture, load)};
  std::vector<std::uint16_t> lanes(packing.lanes);
  std::int64_t index = 0;
  for (std::int64_t plane = 0; plane < load.planes; ++plane) {
    for (std::int64_t row = 0; row < load.rows; ++row) {
      const std::int64_t source = load.source + plane * load.source_plane_stride + row * load.source_row_stride;
      const std::uint64_t address = base + wrapped(source) * architecture.unit_bytes();
      const std::int64_t destination =
          load.destination + plane * load.destination_plane_stride + row * load.destination_row_stride;
      for (std::int64_t word = 0; word < load.words; ++word) {
        const auto bytes = bytes_at(*memory_, address + word * packing.bytes(), packing.bytes(), outcome);
        if (bytes.empty()) {
          std::ranges::fill(lanes, 0);
        } else {
          packing.unpack(bytes, lanes);
        }
        chip_.store(load, index++, destination + word, lanes.data());
      }
    }
  }
  return outcome;
}

// No position reads a word that an earlier one wrote, so a slab may read all its words before it writes any.
Outcome Engines::compute(const Compute& compute, std::uint64_t data) {
  const int lanes = chip_.architecture().c_vec;
  const std::int64_t rows = compute.images * compute.height;
  const std::int64_t most_rows = std::min(rows, slab_words / compute.width);
  const std::int64_t most_blocks = std::clamp<std::int64_t>(slab_words / (rows * compute.width), 1, max_slab_blocks);
  results_.resize(slab_words * lanes);
  bool overflow = false;
  Writer writer(chip_, *memory_, compute, data);
  Regrouper regrouper(compute, lanes, std::bind_front(&Writer::write, &writer));
  for (std::int64_t block = 0; block < compute.blocks; block += most_blocks) {
    for (std::int64_t row = 0; row < rows; row += most_rows) {
      const Slab slab{block, std::min(most_blocks, compute.blocks - block), row, std::min(most_rows, rows - row),
                      results_.data()};
      overflow |= run_array(chip_, compute, slab);
      overflow |= run_crossbar(chip_, compute, slab);
      for (std::int64_t index = 0; index < slab.blocks * slab.rows; ++index) {
        regrouper.add_row(place_of(compute, slab, index), slab.results + index * compute.width * lanes);
      }
    }
  }
  Outcome outcome = writer.outcome();
  outcome.overflow |= overflow || regrouper.overflowed();
  return outcome;
}

}  // namespace tercet::fpga
