cmake_minimum_required(VERSION 3.25)
project(Tercet VERSION 0.1.0 LANGUAGES CXX)

option(TERCET_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(TERCET_WARNINGS_AS_ERRORS "Stop at a compiler warning" OFF)

include(cmake/Targets.cmake)

add_subdirectory(core)
add_subdirectory(model_optimizer)
add_subdirectory(plugins/cpu)
add_subdirectory(plugins/fpga_dla)
add_subdirectory(plugins/gpu)
add_subdirectory(samples)
add_subdirectory(tools)
if(TERCET_BUILD_TESTS)
  add_subdirectory(benchmarks)
  add_subdirectory(tests)
  add_subdirectory(benchmarks/drivers)
endif()

include(cmake/Package.cmake)
