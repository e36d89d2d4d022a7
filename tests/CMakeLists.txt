find_package(GTest REQUIRED)
find_path(RAPIDCHECK_INCLUDE_DIR rapidcheck.h REQUIRED)
find_library(RAPIDCHECK_LIBRARY rapidcheck REQUIRED)

add_subdirectory(fuzz EXCLUDE_FROM_ALL)

# Tests spend their time in the library, so their own code is compiled for a quick build.
add_compile_options(-O0)

add_subdirectory(soak)

add_library(file_faults MODULE tools/file_faults.cpp)
set_target_properties(file_faults PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/tests/(fuzz/.*|soak/[^/]*|tools/file_faults.cpp)$")
file(GLOB suite_sources CONFIGURE_DEPENDS conformance/*.cpp support/net.cpp support/tensors.cpp)
list(REMOVE_ITEM sources ${suite_sources})
add_library(conformance_suite OBJECT ${suite_sources})
target_link_libraries(conformance_suite PUBLIC Tercet::runtime fmt::fmt hwy::hwy GTest::gtest_main pthread)

# For plugins that are built outside the tree. It reaches into the library, so it brings a copy that allows that.
add_executable(tercet_conformance)
target_link_libraries(tercet_conformance PRIVATE conformance_suite)
set_target_properties(tercet_conformance PROPERTIES INSTALL_RPATH "$ORIGIN/../lib/conformance;${CMAKE_INSTALL_RPATH}")
install(TARGETS tercet_conformance RUNTIME DESTINATION bin COMPONENT development OPTIONAL)
install(FILES $<TARGET_FILE:tercet_runtime> DESTINATION lib/conformance
  RENAME $<TARGET_SONAME_FILE_NAME:tercet_runtime> COMPONENT development)

add_executable(tercet_tests ${sources})
target_include_directories(tercet_tests SYSTEM PRIVATE ${RAPIDCHECK_INCLUDE_DIR})
target_link_libraries(tercet_tests PRIVATE
  conformance_suite
  fpga_design fpga_runtime fpga_emulator fpga_verilated Tercet::runtime fmt::fmt hwy::hwy TBB::tbb GTest::gtest_main ${RAPIDCHECK_LIBRARY} pthread)

# They load the devices and the installed images.
add_dependencies(tercet_tests tercet_programs)

file(GLOB_RECURSE overlay_sources plugins/fpga_dla/*.cpp)
set_source_files_properties(${overlay_sources} PROPERTIES
  COMPILE_DEFINITIONS TERCET_TEST_IMAGES="${CMAKE_CURRENT_SOURCE_DIR}/plugins/fpga_dla/images")
