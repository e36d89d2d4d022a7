#include "plugins/gpu/driver/card.hpp"

#include <algorithm>
#include <tuple>

#include "tercet/plugin/fail.hpp"

namespace tercet::gpu {
namespace {

constexpr cl_uint nvidia = 0x10DE;
constexpr cl_uint amd = 0x1002;
constexpr cl_uint intel = 0x8086;
constexpr double megabyte = 1e6;

/// Calls one of the `clGet...IDs` functions. A failure leaves the list empty: a platform with no devices reports one.
template <class Id, class List, class... Arguments>
std::vector<Id> list_ids(List list, Arguments... arguments) {
  cl_uint count = 0;
  if (list(arguments..., 0, nullptr, &count) != CL_SUCCESS) return {};
  std::vector<Id> ids(count);
  return list(arguments..., count, ids.data(), nullptr) == CL_SUCCESS ? ids : std::vector<Id>();
}

template <class T>
T fact(cl_device_id id, cl_device_info name) {
  return query_number<T>(clGetDeviceInfo, id, name);
}

bool is_usable(cl_device_id id) {
  const std::string language = query_text(clGetDeviceInfo, id, CL_DEVICE_OPENCL_C_VERSION);
  return fact<cl_bool>(id, CL_DEVICE_AVAILABLE) != 0 && fact<cl_bool>(id, CL_DEVICE_COMPILER_AVAILABLE) != 0 &&
         language >= "OpenCL C 1.2";
}

std::int64_t lanes_of(cl_device_id id, bool is_gpu) {
  if (!is_gpu) return 2 * fact<cl_uint>(id, CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT);
  switch (fact<cl_uint>(id, CL_DEVICE_VENDOR_ID)) {
    case nvidia: return 128;
    case amd: return 64;
    case intel: return 8;
    default: return 32;
  }
}

}  // namespace

void check(cl_int status, std::string_view action) {
  if (status == CL_SUCCESS) return;
  if (status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_RESOURCES || status == CL_OUT_OF_HOST_MEMORY) {
    fail("OpenCL could not {}: the device has too little memory or other resources (error {})", action, status);
  }
  fail("OpenCL could not {} (error {})", action, status);
}

Card::Card(cl_device_id id) : id_(id) {
  cl_platform_id platform = nullptr;
  clGetDeviceInfo(id, CL_DEVICE_PLATFORM, sizeof(cl_platform_id), static_cast<void*>(&platform), nullptr);
  facts_.name = query_text(clGetDeviceInfo, id, CL_DEVICE_NAME);
  facts_.driver = query_text(clGetPlatformInfo, platform, CL_PLATFORM_NAME) + ' ' +
                  query_text(clGetDeviceInfo, id, CL_DRIVER_VERSION);
  // A simulator claims to be every type of device.
  facts_.is_gpu =
      (fact<cl_device_type>(id, CL_DEVICE_TYPE) & (CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_CPU)) == CL_DEVICE_TYPE_GPU;
  facts_.is_integrated = fact<cl_bool>(id, CL_DEVICE_HOST_UNIFIED_MEMORY) != 0;
  facts_.units = std::max<cl_uint>(fact<cl_uint>(id, CL_DEVICE_MAX_COMPUTE_UNITS), 1);
  facts_.lanes = std::max<std::int64_t>(lanes_of(id, facts_.is_gpu), 1);
  facts_.clock_mhz = fact<cl_uint>(id, CL_DEVICE_MAX_CLOCK_FREQUENCY);
  facts_.max_threads = static_cast<std::int64_t>(fact<std::size_t>(id, CL_DEVICE_MAX_WORK_GROUP_SIZE));
  facts_.local_bytes = static_cast<std::int64_t>(fact<cl_ulong>(id, CL_DEVICE_LOCAL_MEM_SIZE));
  facts_.memory_bytes = fact<cl_ulong>(id, CL_DEVICE_GLOBAL_MEM_SIZE);
  facts_.max_block_bytes = fact<cl_ulong>(id, CL_DEVICE_MAX_MEM_ALLOC_SIZE);
  facts_.can_round_correctly =
      (fact<cl_device_fp_config>(id, CL_DEVICE_SINGLE_FP_CONFIG) & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0;
}

const std::vector<Card*>& Card::all() {
  static const std::vector<Card*>& found = *new std::vector<Card*>([] {
    const auto platforms = list_ids<cl_platform_id>(clGetPlatformIDs);
    if (platforms.empty()) fail("no OpenCL platform is installed: install the GPU's driver, or PoCL");
    std::vector<Card*> cards;
    for (cl_platform_id platform : platforms) {
      for (cl_device_id id : list_ids<cl_device_id>(clGetDeviceIDs, platform, CL_DEVICE_TYPE_ALL)) {
        if (is_usable(id)) cards.push_back(new Card(id));
      }
    }
    if (cards.empty()) fail("no OpenCL platform has a device that compiles OpenCL C 1.2");
    std::ranges::stable_sort(cards, std::greater(), [](const Card* card) {
      return std::tuple(card->facts_.is_gpu, !card->facts_.is_integrated, card->facts_.peak_gflops());
    });
    return cards;
  }());
  return found;
}

cl_context Card::context() {
  const std::scoped_lock lock(mutex_);
  if (context_ == nullptr) context_ = create("open the device", clCreateContext, nullptr, 1, &id_, nullptr, nullptr);
  if (upload_queue_ == nullptr) upload_queue_ = create("make a queue", clCreateCommandQueue, context_, id_, 0);
  return context_;
}

Queue Card::create_queue(bool profiling) {
  return Queue(create("make a queue", clCreateCommandQueue, context(), id_, profiling ? CL_QUEUE_PROFILING_ENABLE : 0));
}

Memory Card::allocate(std::size_t bytes, cl_mem_flags flags) {
  cl_int status = CL_SUCCESS;
  cl_mem memory = clCreateBuffer(context(), flags, std::max<std::size_t>(bytes, 1), nullptr, &status);
  if (status != CL_SUCCESS) {
    fail("{} has too little memory for a block of {:.0f} MB: it has {:.0f} MB, and allows {:.0f} MB in one block",
         facts_.name, static_cast<double>(bytes) / megabyte, static_cast<double>(facts_.memory_bytes) / megabyte,
         static_cast<double>(facts_.max_block_bytes) / megabyte);
  }
  return {memory, clReleaseMemObject};
}

Memory Card::upload(std::span<const std::byte> bytes) {
  Memory memory = allocate(bytes.size(), CL_MEM_READ_ONLY);
  if (bytes.empty()) return memory;
  check(clEnqueueWriteBuffer(upload_queue_, memory.get(), CL_FALSE, 0, bytes.size(), bytes.data(), 0, nullptr, nullptr),
        "copy weights to the device");
  // A blocking write may return once the driver has its own copy, and other queues would not wait for it.
  check(clFinish(upload_queue_), "copy weights to the device");
  return memory;
}

Program& Card::program(const Source& source) {
  const std::scoped_lock lock(mutex_);
  return programs_.try_emplace(source.key(), *this, source).first->second;
}

}  // namespace tercet::gpu
