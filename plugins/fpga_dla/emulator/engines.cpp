#include "plugins/fpga_dla/emulator/engines.hpp"

#include <cstring>

#include "plugins/fpga_dla/emulator/array.hpp"
#include "plugins/fpga_dla/emulator/crossbar.hpp"

namespace tercet::fpga {
namespace {

/// Bounds the results held at once. It is more than the longest row.
constexpr std::int64_t slab_words = std::int64_t{1} << Compute::width_bits;

/// A block that the image was built without is always bypassed.
Compute as_built(const Architecture& architecture, Compute compute) {
  if (!architecture.has_norm) compute.norm_window = 0;
  if (!architecture.has_activation) compute.activation = Activation::bypass;
  if (!architecture.has_activation) compute.clamp = false;
  if (!architecture.has_eltwise) compute.eltwise = Eltwise::bypass;
  if (!architecture.has_pool) compute.pool = Pool::bypass;
  return compute;
}

}  // namespace

bool is_well_formed(const Instruction& instruction) {
  const Load& load = instruction.load;
  if (!instruction.is_compute)
    return load.target <= Target::table && std::min({load.words, load.rows, load.planes}) > 0;
  const Compute& compute = instruction.compute;
  return compute.activation <= Activation::table && compute.eltwise <= Eltwise::multiply && compute.pool <= Pool::sum &&
         std::min({compute.blocks, compute.images, compute.height, compute.width, compute.steps()}) > 0;
}

Outcome Engines::run(const Instruction& instruction, const JobAddresses& job) {
  if (instruction.is_compute) return compute(as_built(chip_.architecture(), instruction.compute), job.data);
  return load(instruction.load, instruction.load.from_data ? job.data : job.program);
}

std::byte* Engines::memory_word(std::uint64_t base, std::int64_t offset, Outcome& outcome) const {
  const int size = chip_.architecture().word_bytes();
  const std::uint64_t address = base + (offset & ((std::int64_t{1} << Load::source_bits) - 1)) * size;
  ++outcome.bus_words;
  if (memory_->contains(address, size)) return memory_->region(address, size).data();
  outcome.bus_error = true;
  return nullptr;
}

Outcome Engines::load(const Load& load, std::uint64_t base) {
  Outcome outcome;
  const std::vector<std::uint16_t> zeros(chip_.architecture().c_vec);
  std::int64_t index = 0;
  for (std::int64_t plane = 0; plane < load.planes; ++plane) {
    for (std::int64_t row = 0; row < load.rows; ++row) {
      const std::int64_t source = load.source + plane * load.source_plane_stride + row * load.source_row_stride;
      const std::int64_t destination =
          load.destination + plane * load.destination_plane_stride + row * load.destination_row_stride;
      for (std::int64_t word = 0; word < load.words; ++word) {
        const auto* const lanes = reinterpret_cast<const std::uint16_t*>(memory_word(base, source + word, outcome));
        chip_.store(load, index++, destination + word, lanes != nullptr ? lanes : zeros.data());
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
  Outcome outcome;
  PoolBlock pool(compute, lanes);
  for (std::int64_t block = 0; block < compute.blocks; block += most_blocks) {
    for (std::int64_t row = 0; row < rows; row += most_rows) {
      const Slab slab{block, std::min(most_blocks, compute.blocks - block), row, std::min(most_rows, rows - row),
                      results_.data()};
      outcome.overflow |= run_array(chip_, compute, slab);
      outcome.overflow |= run_crossbar(chip_, compute, slab);
      write_slab(compute, slab, data, pool, outcome);
    }
  }
  outcome.overflow |= pool.overflowed();
  return outcome;
}

void Engines::write_slab(const Compute& compute, const Slab& slab, std::uint64_t data, PoolBlock& pool,
                         Outcome& outcome) {
  const Architecture& architecture = chip_.architecture();
  const auto write = [&](const RowPlace& place, std::int64_t column, const Half* word) {
    const std::int64_t address = compute.output + place.block * compute.output_block_stride +
                                 place.image * compute.output_image_stride + place.row * compute.output_row_stride +
                                 column * compute.output_column_stride;
    void* const target = compute.to_memory ? static_cast<void*>(memory_word(data, address, outcome))
                                           : static_cast<void*>(chip_.features(address));
    if (target != nullptr) std::memcpy(target, word, architecture.word_bytes());
  };
  const Half* word = slab.results;
  for (std::int64_t index = 0; index < slab.blocks * slab.rows; ++index) {
    const RowPlace place = place_of(compute, slab, index);
    for (std::int64_t column = 0; column < compute.width; ++column, word += architecture.c_vec) {
      if (compute.pool == Pool::bypass) {
        write(place, column, word);
        continue;
      }
      pool.add(word);
      const bool ends_row = column + 1 == compute.width;
      if (compute.pool_span == 0) {
        if (ends_row && place.row + 1 == compute.height) write({place.block, place.image, 0}, 0, pool.finish());
      } else if (ends_row || (column + 1) % compute.pool_span == 0) {
        write(place, column / compute.pool_span, pool.finish());
      }
    }
  }
}

}  // namespace tercet::fpga
