# The library carries the RTL's text, so an installation needs no source folder.
tercet_embed_files(entries ../rtl/* bridge.cpp.in pins.hpp verilator.f)
file(CONFIGURE OUTPUT embedded_sources.cpp @ONLY CONTENT [[
#include "plugins/fpga_dla/verilated/rtl_sources.hpp"
std::vector<tercet::fpga::SourceFile> tercet::fpga::embedded_sources() { return {@entries@}; }
]])

tercet_sources(sources)
add_library(fpga_verilated STATIC ${sources} ${CMAKE_CURRENT_BINARY_DIR}/embedded_sources.cpp)
set_target_properties(fpga_verilated PROPERTIES CXX_VISIBILITY_PRESET hidden)
target_link_libraries(fpga_verilated PUBLIC fpga_overlay PRIVATE ${XXHASH_LIBRARY} ${CMAKE_DL_LIBS})
set_source_files_properties(model_builder.cpp PROPERTIES
  COMPILE_DEFINITIONS TERCET_RTL_ENVIRONMENT="${PROJECT_SOURCE_DIR}/.envs/rtl")

add_executable(write_rtl ../tools/write_rtl.cpp)
target_link_libraries(write_rtl PRIVATE fpga_verilated)
