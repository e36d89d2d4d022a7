find_package(GTest REQUIRED)
find_path(RAPIDCHECK_INCLUDE_DIR rapidcheck.h REQUIRED)
find_library(RAPIDCHECK_LIBRARY rapidcheck REQUIRED)

# Tests spend their time in the library, so their own code is compiled for a quick build.
add_compile_options(-O0)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(tercet_tests ${sources})
target_include_directories(tercet_tests SYSTEM PRIVATE ${RAPIDCHECK_INCLUDE_DIR})
target_link_libraries(tercet_tests PRIVATE
  fpga_runtime fpga_emulator fpga_verilated Tercet::runtime fmt::fmt hwy::hwy TBB::tbb GTest::gtest_main ${RAPIDCHECK_LIBRARY} pthread)

file(GLOB_RECURSE overlay_sources plugins/fpga_dla/*.cpp)
set_source_files_properties(${overlay_sources} PROPERTIES
  COMPILE_DEFINITIONS TERCET_TEST_IMAGES="${CMAKE_CURRENT_SOURCE_DIR}/plugins/fpga_dla/images")
