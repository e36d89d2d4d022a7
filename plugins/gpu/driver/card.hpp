#pragma once

#include <map>
#include <mutex>
#include <span>
#include <vector>

#include "plugins/gpu/driver/opencl.hpp"
#include "plugins/gpu/source.hpp"

namespace tercet {
class Store;
}

namespace tercet::gpu {

struct CardFacts {
  std::string name;
  /// The platform's name, and the driver's version.
  std::string driver;
  bool is_gpu = false;
  /// Whether it shares the host's memory.
  bool is_integrated = false;
  std::int64_t units = 1;
  /// Multiply-adds in f32 that a unit makes in a cycle. OpenCL does not tell, so it is the maker's usual number.
  std::int64_t lanes = 1;
  double clock_mhz = 0;
  std::int64_t max_threads = 0;
  std::int64_t local_bytes = 0;
  std::uint64_t memory_bytes = 0;
  std::uint64_t max_block_bytes = 0;
  bool can_round_correctly = false;

  double peak_gflops() const { return 2e-3 * static_cast<double>(units * lanes) * clock_mhz; }
};

class Card;

/// One kernel, built when first needed and then shared by all models of the process. Safe to share between threads.
class Program {
 public:
  Program(Card& card, Source source) : card_(card), source_(std::move(source)) {}

  const Source& source() const { return source_; }
  /// From the store's binary if the driver takes it, else from source. Afterwards the store has a binary.
  void build(Store& store);
  /// It must be built.
  KernelHandle create_kernel() const;
  /// Enqueues at least so many work-groups.
  void launch(cl_command_queue queue, cl_kernel kernel, std::int64_t groups, cl_event* event) const;

 private:
  bool load(std::span<const std::byte> binary);
  void compile(const std::string& text);
  void warm_up() const;
  std::vector<std::byte> binary() const;

  Card& card_;
  Source source_;
  std::mutex mutex_;
  ProgramHandle handle_;
};

/// One OpenCL device. It lasts as long as the process, since drivers may be gone by the time that statics are
/// destroyed. Safe to share between threads.
class Card {
 public:
  /// Every usable device of every platform, the best first. Throws if there is none.
  static const std::vector<Card*>& all();

  const CardFacts& facts() const { return facts_; }
  cl_device_id id() const { return id_; }
  /// Made on first use, which takes some drivers long.
  cl_context context();
  Queue create_queue(bool profiling = false);

  Memory allocate(std::size_t bytes, cl_mem_flags flags = CL_MEM_READ_WRITE);
  /// Returns when the bytes are on the device.
  Memory upload(std::span<const std::byte> bytes);
  Program& program(const Source& source);

 private:
  explicit Card(cl_device_id id);

  cl_device_id id_;
  CardFacts facts_;
  std::mutex mutex_;
  cl_context context_ = nullptr;
  cl_command_queue upload_queue_ = nullptr;
  std::map<std::string, Program> programs_;
};

}  // namespace tercet::gpu
