#pragma once

#include "plugins/gpu/schedule.hpp"
#include "tercet/plugin/device.hpp"

namespace tercet::gpu {

/// What all plans of one request share: its queue, its block of device memory, and pinned memory for its ports.
class Workspace {
 public:
  Workspace(Card& device, const Settings& given, bool profiles, bool threads);
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;
  ~Workspace() { release_staging(); }

  /// Grows the two blocks to at least these sizes.
  void reserve(std::size_t device_bytes, std::size_t staging_bytes);

  Card& card;
  const Settings& settings;
  const bool profiling;
  /// Whether the request may use more than its own thread.
  const bool has_threads;
  const Queue queue;
  Memory memory;
  /// Rises whenever `memory` is replaced.
  std::size_t generation = 0;
  std::byte* staging = nullptr;

 private:
  void release_staging();

  Memory pinned_;
  std::size_t device_bytes_ = 0;
  std::size_t staging_bytes_ = 0;
};

/// A schedule with its kernels, whose arguments are bound once.
class Runner final : public Plan {
 public:
  Runner(Schedule schedule, Workspace& workspace);

  void run(const RunCall& call) override;
  std::vector<LayerCounter> counters() const override;
  std::size_t bytes() const override;

  const Schedule& schedule() const { return schedule_; }
  /// Runs on whatever the memory holds, and gives each step's time. The workspace must profile.
  std::span<const std::chrono::nanoseconds> time_steps();

 private:
  struct Place {
    cl_mem memory;
    std::size_t offset;
  };

  Place place_of(std::size_t buffer) const;
  void bind();
  void enqueue_steps(const std::atomic<bool>& cancelled);
  void send_inputs(std::span<const Tensor> inputs);
  void transfer(std::size_t begin, std::size_t end, bool to_device);
  void copy_bytes(std::byte* to, const std::byte* from, std::size_t count) const;
  void wait();
  void throw_fault() const;
  std::string describe() const;

  Schedule schedule_;
  Workspace& workspace_;
  std::vector<KernelHandle> kernels_;
  /// By buffer. A port has the same offset in the pinned memory as on the device.
  std::vector<std::size_t> offsets_;
  std::size_t port_bytes_ = 0;
  std::size_t device_bytes_ = 0;
  std::size_t bound_generation_ = 0;
  /// The download's event, or when profiling every command's, with its place in `times_`: the steps, the upload and
  /// the download.
  std::vector<std::pair<Event, std::size_t>> events_;
  std::vector<std::chrono::nanoseconds> times_;
};

}  // namespace tercet::gpu
