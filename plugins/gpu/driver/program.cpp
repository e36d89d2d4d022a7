#include <array>
#include <typeinfo>

#include "plugins/gpu/driver/card.hpp"
#include "plugins/gpu/kernels/arguments.hpp"
#include "tercet/plugin/axes.hpp"
#include "tercet/plugin/fail.hpp"
#include "tercet/plugin/store.hpp"

namespace tercet::gpu {
namespace {

/// PoCL builds a kernel again for a grid that is wider than this.
constexpr std::int64_t max_grid_width = 32'768;
constexpr std::size_t max_log_bytes = 2000;

const char* build_options(const CardFacts& facts) {
  return facts.can_round_correctly ? "-w -cl-std=CL1.2 -cl-fp32-correctly-rounded-divide-sqrt" : "-w -cl-std=CL1.2";
}

}  // namespace

void Program::build(Store& store) {
  const std::scoped_lock lock(mutex_);
  const std::string text = source_.text();
  const Tensor kept = store.find(Store::Scope::device, text);
  if (!handle_ && !(kept && load(kept.bytes()))) {
    compile(text);
  } else if (kept) {
    return;
  }
  // A plain store keeps nothing, and some drivers compile again to give a binary.
  if (typeid(store) != typeid(Store)) store.keep(Store::Scope::device, text, binary());
}

bool Program::load(std::span<const std::byte> binary) {
  cl_device_id device = card_.id();
  const std::size_t size = binary.size();
  const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
  try {
    handle_.reset(
        create("load a program", clCreateProgramWithBinary, card_.context(), 1, &device, &size, &bytes, nullptr));
    check(clBuildProgram(handle_.get(), 1, &device, build_options(card_.facts()), nullptr, nullptr), "load a program");
    warm_up();
  } catch (const Error&) {
    handle_.reset();
  }
  return handle_ != nullptr;
}

void Program::compile(const std::string& text) {
  cl_device_id device = card_.id();
  const char* characters = text.c_str();
  handle_.reset(create("make a program", clCreateProgramWithSource, card_.context(), 1, &characters, nullptr));
  try {
    if (const cl_int status = clBuildProgram(handle_.get(), 1, &device, build_options(card_.facts()), nullptr, nullptr);
        status != CL_SUCCESS) {
      const std::string log = query_text(clGetProgramBuildInfo, handle_.get(), device, CL_PROGRAM_BUILD_LOG);
      fail("error {}\n{}", status, log.substr(0, max_log_bytes));
    }
    warm_up();
  } catch (...) {
    handle_.reset();
    rethrow_with_context(card_.facts().name + " could not build the kernel " + std::string(source_.files.back()));
  }
}

/// Drivers leave part of a build to the first launch, and only then tell that a kernel does not fit the device.
void Program::warm_up() const {
  const KernelHandle kernel = create_kernel();
  const Memory memory = card_.allocate(sizeof(Fault));
  cl_mem unused = memory.get();
  const std::array<std::byte, 1024> zeros{};
  check(clSetKernelArg(kernel.get(), 0, source_.sizes_bytes, zeros.data()), "set a kernel's sizes");
  check(clSetKernelArg(kernel.get(), 1, sizeof(Result), zeros.data()), "set a kernel's result");
  const auto count = query_number<cl_uint>(clGetKernelInfo, kernel.get(), CL_KERNEL_NUM_ARGS);
  for (cl_uint argument = 2; argument < count; argument += 2) {
    check(clSetKernelArg(kernel.get(), argument, sizeof(cl_mem), static_cast<const void*>(&unused)), "set a tensor");
    check(clSetKernelArg(kernel.get(), argument + 1, sizeof(Layout), zeros.data()), "set a tensor's layout");
  }
  const Queue queue = card_.create_queue();
  cl_event launched = nullptr;
  launch(queue.get(), kernel.get(), 1, &launched);
  const Event event(launched);
  check(clFinish(queue.get()), "run it");
  // `clFinish` need not report a command that failed.
  check(query_number<cl_int>(clGetEventInfo, launched, CL_EVENT_COMMAND_EXECUTION_STATUS), "run it");
}

std::vector<std::byte> Program::binary() const {
  std::vector<std::byte> bytes(query_number<std::size_t>(clGetProgramInfo, handle_.get(), CL_PROGRAM_BINARY_SIZES));
  std::byte* first = bytes.data();
  const cl_int status =
      clGetProgramInfo(handle_.get(), CL_PROGRAM_BINARIES, sizeof(std::byte*), static_cast<void*>(&first), nullptr);
  return status == CL_SUCCESS ? bytes : std::vector<std::byte>();
}

KernelHandle Program::create_kernel() const {
  return KernelHandle(create("make a kernel", clCreateKernel, handle_.get(), "run"));
}

void Program::launch(cl_command_queue queue, cl_kernel kernel, std::int64_t groups, cl_event* event) const {
  const std::int64_t lines = ceil_div(groups, max_grid_width / source_.threads);
  const std::array local{static_cast<std::size_t>(source_.threads), std::size_t{1}};
  const std::array global{static_cast<std::size_t>(ceil_div(groups, lines) * source_.threads),
                          static_cast<std::size_t>(lines)};
  check(clEnqueueNDRangeKernel(queue, kernel, 2, nullptr, global.data(), local.data(), 0, nullptr, event),
        "launch a kernel");
}

}  // namespace tercet::gpu
