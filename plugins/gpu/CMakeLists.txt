find_path(OPENCL_INCLUDE_DIR CL/cl.h REQUIRED)
find_library(OPENCL_LIBRARY OpenCL REQUIRED)

# The plugin carries the kernels' text, so an installation needs no source folder.
tercet_embed_files(entries kernels/*)
file(CONFIGURE OUTPUT kernel_files.cpp @ONLY CONTENT [[
#include "plugins/gpu/source.hpp"
std::vector<tercet::gpu::KernelFile> tercet::gpu::kernel_files() { return {@entries@}; }
]])

tercet_sources(sources)
tercet_add_module(device_gpu ${sources} ${CMAKE_CURRENT_BINARY_DIR}/kernel_files.cpp)
target_include_directories(device_gpu SYSTEM PRIVATE ${OPENCL_INCLUDE_DIR})
target_link_libraries(device_gpu PRIVATE ${OPENCL_LIBRARY})
