#include "plugins/gpu/runner.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "tercet/plugin/fail.hpp"
#include "tercet/plugin/parallel.hpp"

namespace tercet::gpu {
namespace {

constexpr Index alignment = 256;
/// A large input goes in pieces, so that one is on the bus while the threads copy the next to pinned memory.
constexpr std::size_t piece_bytes = std::size_t{4} << 20U;
/// A smaller copy is done before other threads would wake.
constexpr std::size_t least_shared_bytes = 1 << 20;
constexpr Index bytes_per_thread = 256 << 10;
/// What a driver keeps for a kernel with its arguments, roughly.
constexpr std::size_t step_bytes = 4096;

std::string_view op_name(const Layer& layer) { return layer.op != nullptr ? layer.op->name : "Result"; }

/// Sizes that creep up, as a decoder's do, would otherwise replace a block each time.
std::size_t grown(std::size_t present, std::size_t needed, const CardFacts& facts) {
  return std::max<std::size_t>(needed, std::min<std::size_t>(present + present / 2, facts.max_block_bytes));
}

}  // namespace

Workspace::Workspace(Card& device, const Settings& given, bool profiles, bool threads)
    : card(device), settings(given), profiling(profiles), has_threads(threads), queue(device.create_queue(profiles)) {}

void Workspace::reserve(std::size_t device_bytes, std::size_t staging_bytes) {
  if (device_bytes > device_bytes_) {
    const std::size_t bytes = grown(std::exchange(device_bytes_, 0), device_bytes, card.facts());
    memory.reset();
    ++generation;
    memory = card.allocate(bytes);
    device_bytes_ = bytes;
  }
  if (staging_bytes > staging_bytes_) {
    const std::size_t bytes = grown(std::exchange(staging_bytes_, 0), staging_bytes, card.facts());
    release_staging();
    pinned_ = card.allocate(bytes, CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR);
    staging = static_cast<std::byte*>(create("pin memory", clEnqueueMapBuffer, queue.get(), pinned_.get(), CL_TRUE,
                                             CL_MAP_READ | CL_MAP_WRITE, 0, bytes, 0, nullptr, nullptr));
    staging_bytes_ = bytes;
  }
}

void Workspace::release_staging() {
  if (staging != nullptr)
    clEnqueueUnmapMemObject(queue.get(), pinned_.get(), std::exchange(staging, nullptr), 0, nullptr, nullptr);
  clFinish(queue.get());
  pinned_.reset();
}

Runner::Runner(Schedule schedule, Workspace& workspace)
    : schedule_(std::move(schedule)),
      workspace_(workspace),
      offsets_(schedule_.buffers.size()),
      times_(schedule_.steps.size() + 2) {
  std::vector<std::size_t> temporaries;
  std::vector<BufferLife> lives;
  for (std::size_t index = 0; index < offsets_.size(); ++index) {
    Schedule::Buffer& buffer = schedule_.buffers[index];
    if (index < schedule_.ports()) {
      offsets_[index] = port_bytes_;
      port_bytes_ += round_up(static_cast<Index>(buffer.life.bytes), alignment);
    } else if (!buffer.memory) {
      temporaries.push_back(index);
      lives.push_back(buffer.life);
    }
    if (!buffer.memory && workspace.settings.separate_buffers)
      buffer.memory = workspace.card.allocate(buffer.life.bytes);
  }
  const ArenaLayout arena = lay_out_arena(lives, alignment);
  for (std::size_t index = 0; index < lives.size(); ++index)
    offsets_[temporaries[index]] = port_bytes_ + arena.offsets[index];
  device_bytes_ = port_bytes_ + arena.bytes;
  for (const Step& step : schedule_.steps)
    kernels_.push_back(step.program != nullptr ? step.program->create_kernel() : nullptr);
  if (!workspace.settings.dump.empty()) workspace.settings.write_dump("launches.tsv", describe());
}

Runner::Place Runner::place_of(std::size_t buffer) const {
  const Memory& own = schedule_.buffers[buffer].memory;
  return own ? Place{own.get(), 0} : Place{workspace_.memory.get(), offsets_[buffer]};
}

void Runner::bind() {
  workspace_.reserve(device_bytes_, port_bytes_);
  if (bound_generation_ == workspace_.generation) return;
  for (std::size_t index = 0; index < kernels_.size(); ++index) {
    if (!kernels_[index]) continue;
    const Step& step = schedule_.steps[index];
    cl_uint next = 0;
    const auto add = [&](std::size_t size, const void* value) {
      check(clSetKernelArg(kernels_[index].get(), next++, size, value), "set a kernel's argument");
    };
    add(step.sizes.size(), step.sizes.data());
    add(sizeof(Result), &step.result);
    for (Binding tensor : step.tensors) {
      const Place place = place_of(tensor.buffer);
      tensor.layout.bytes += static_cast<Offset>(place.offset);
      add(sizeof(cl_mem), static_cast<const void*>(&place.memory));
      add(sizeof(Layout), &tensor.layout);
    }
  }
  bound_generation_ = workspace_.generation;
}

/// Moves this stretch of the ports: in one command, unless each has a buffer of its own.
void Runner::transfer(std::size_t begin, std::size_t end, bool to_device) {
  const auto move = [&](cl_mem memory, std::size_t offset, std::size_t first, std::size_t last) {
    if (first >= last) return;
    cl_event event = nullptr;
    cl_event* const wanted = workspace_.profiling || !to_device ? &event : nullptr;
    cl_command_queue queue = workspace_.queue.get();
    std::byte* const host = workspace_.staging + first;
    check(to_device
              ? clEnqueueWriteBuffer(queue, memory, CL_FALSE, first - offset, last - first, host, 0, nullptr, wanted)
              : clEnqueueReadBuffer(queue, memory, CL_FALSE, first - offset, last - first, host, 0, nullptr, wanted),
          "copy a tensor");
    if (event != nullptr) events_.emplace_back(event, kernels_.size() + (to_device ? 0 : 1));
  };
  if (!workspace_.settings.separate_buffers) {
    move(workspace_.memory.get(), 0, begin, end);
    return;
  }
  for (std::size_t port = 0; port < schedule_.ports(); ++port) {
    const std::size_t start = offsets_[port];
    move(place_of(port).memory, start, std::max(begin, start),
         std::min(end, start + schedule_.buffers[port].life.bytes));
  }
}

void Runner::copy_bytes(std::byte* to, const std::byte* from, std::size_t count) const {
  const auto copy = [to, from](Index begin, Index end) { std::copy(from + begin, from + end, to + begin); };
  const bool shares = workspace_.has_threads && count >= least_shared_bytes;
  for_ranges(static_cast<Index>(count), shares ? bytes_per_thread : max_elements, copy);
}

/// The record of a fault follows the inputs, so it is cleared with them, and comes back with the outputs.
void Runner::send_inputs(std::span<const Tensor> inputs) {
  std::size_t sent = 0;
  for (std::size_t port = 0; port < inputs.size(); ++port) {
    const std::span<const std::byte> bytes = inputs[port].bytes();
    for (std::size_t done = 0; done < bytes.size(); done += piece_bytes) {
      const std::size_t count = std::min(piece_bytes, bytes.size() - done);
      copy_bytes(workspace_.staging + offsets_[port] + done, bytes.data() + done, count);
      if (count < piece_bytes) continue;
      const std::size_t ready = offsets_[port] + done + count;
      transfer(std::exchange(sent, ready), ready, true);
      clFlush(workspace_.queue.get());
    }
  }
  const std::size_t fault = offsets_[schedule_.fault_buffer()];
  std::memset(workspace_.staging + fault, 0, sizeof(Fault));
  transfer(sent, fault + sizeof(Fault), true);
}

void Runner::enqueue_steps(const std::atomic<bool>& cancelled) {
  for (std::size_t index = 0; index < kernels_.size(); ++index) {
    if (!kernels_[index]) continue;
    if (cancelled.load(std::memory_order_relaxed)) throw Cancelled();
    const Step& step = schedule_.steps[index];
    cl_event event = nullptr;
    step.program->launch(workspace_.queue.get(), kernels_[index].get(), step.groups,
                         workspace_.profiling ? &event : nullptr);
    if (event != nullptr) events_.emplace_back(event, index);
  }
}

/// `clFinish` need not report a command that failed, but the events of those after it do.
void Runner::wait() {
  check(clFinish(workspace_.queue.get()), "run the model");
  if (workspace_.profiling) std::ranges::fill(times_, std::chrono::nanoseconds());
  for (const auto& [event, index] : events_) {
    check(query_number<cl_int>(clGetEventInfo, event.get(), CL_EVENT_COMMAND_EXECUTION_STATUS), "run the model");
    if (!workspace_.profiling) continue;
    const auto start = query_number<cl_ulong>(clGetEventProfilingInfo, event.get(), CL_PROFILING_COMMAND_START);
    const auto end = query_number<cl_ulong>(clGetEventProfilingInfo, event.get(), CL_PROFILING_COMMAND_END);
    times_[index] += std::chrono::nanoseconds(end - start);
  }
  events_.clear();
}

void Runner::throw_fault() const {
  Fault fault{};
  std::memcpy(&fault, workspace_.staging + offsets_[schedule_.fault_buffer()], sizeof(Fault));
  if (fault.step == 0) return;
  const Layer& layer = *schedule_.steps.at(fault.step - 1).layer;
  try {
    if (fault.kind == index_fault) normalize_index(fault.index, fault.size);
    if (fault.kind == division_fault) fail("an integer is divided by zero");
    fail("a value is past the range of f16; use f32");
  } catch (...) {
    rethrow_with_context(describe_layer(layer.names.front(), op_name(layer)));
  }
}

void Runner::run(const RunCall& call) {
  bind();
  try {
    send_inputs(call.inputs);
    enqueue_steps(call.cancelled);
    transfer(offsets_[schedule_.fault_buffer()], port_bytes_, false);
    wait();
  } catch (...) {
    // The next run must not find commands that still use the pinned memory.
    clFinish(workspace_.queue.get());
    events_.clear();
    throw;
  }
  call.throw_if_cancelled();
  throw_fault();
  for (std::size_t port = 0; port < call.outputs.size(); ++port) {
    const std::span<std::byte> bytes = call.outputs[port].bytes();
    copy_bytes(bytes.data(), workspace_.staging + offsets_[schedule_.inputs + 1 + port], bytes.size());
  }
}

std::span<const std::chrono::nanoseconds> Runner::time_steps() {
  bind();
  std::memset(workspace_.staging, 0, port_bytes_);
  transfer(0, port_bytes_, true);
  enqueue_steps(false);
  wait();
  return std::span(times_).first(kernels_.size());
}

std::vector<LayerCounter> Runner::counters() const {
  std::vector<LayerCounter> all{
      {.layers = {"inputs"}, .op = "Parameter", .kernel = "upload", .time = times_.end()[-2]}};
  for (std::size_t index = 0; index < kernels_.size(); ++index) {
    const Step& step = schedule_.steps[index];
    all.push_back({step.layer->names, std::string(op_name(*step.layer)), step.kernel, {}, step.macs, times_[index]});
  }
  all.push_back({.layers = {"outputs"}, .op = "Result", .kernel = "download", .time = times_.back()});
  return all;
}

std::size_t Runner::bytes() const { return schedule_.table_bytes + step_bytes * kernels_.size(); }

/// A line for each counter.
std::string Runner::describe() const {
  const std::size_t input_bytes = offsets_[schedule_.fault_buffer()];
  std::string text = "kernel\tgroups\tbytes\nupload\t0\t" + std::to_string(input_bytes) + '\n';
  for (const Step& step : schedule_.steps) {
    Index bytes = 0;
    for (const Binding& tensor : step.tensors) bytes += tensor.bytes;
    text += step.kernel + '\t' + std::to_string(step.groups) + '\t' + std::to_string(bytes) + '\n';
  }
  return text + "download\t0\t" + std::to_string(port_bytes_ - input_bytes) + '\n';
}

}  // namespace tercet::gpu
