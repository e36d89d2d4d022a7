#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <memory>
#include <string>
#include <string_view>

// OpenCL's objects with owners, and its status codes as errors.
namespace tercet::gpu {

template <class Handle, cl_int (*release)(Handle)>
struct Releaser {
  void operator()(Handle handle) const { release(handle); }
};
template <class Handle, cl_int (*release)(Handle)>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Releaser<Handle, release>>;

using Queue = Owned<cl_command_queue, clReleaseCommandQueue>;
using KernelHandle = Owned<cl_kernel, clReleaseKernel>;
using ProgramHandle = Owned<cl_program, clReleaseProgram>;
using Event = Owned<cl_event, clReleaseEvent>;
using Memory = std::shared_ptr<std::remove_pointer_t<cl_mem>>;

/// Throws unless the status is success. `action` completes "OpenCL could not".
void check(cl_int status, std::string_view action);

/// Calls one of the functions that make an object and take a status last.
template <class Create, class... Arguments>
auto create(std::string_view action, Create function, Arguments... arguments) {
  cl_int status = CL_SUCCESS;
  auto* const handle = function(arguments..., &status);
  check(status, action);
  return handle;
}

/// Asks one of the `clGet...Info` functions for text; empty if it has none.
template <class Query, class... Arguments>
std::string query_text(Query query, Arguments... arguments) {
  std::size_t size = 0;
  query(arguments..., 0, nullptr, &size);
  std::string text(size + 1, '\0');
  query(arguments..., size, text.data(), nullptr);
  text.erase(text.find('\0'));
  return text.erase(text.find_last_not_of(" \n") + 1);
}

/// Likewise for a number; zero if it has none.
template <class T, class Query, class... Arguments>
T query_number(Query query, Arguments... arguments) {
  T number{};
  query(arguments..., sizeof(T), &number, nullptr);
  return number;
}

}  // namespace tercet::gpu
