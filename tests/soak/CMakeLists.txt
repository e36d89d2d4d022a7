tercet_sources(sources)
add_library(soak_suite OBJECT ${sources})
target_link_libraries(soak_suite PUBLIC Tercet::runtime TBB::tbb GTest::gtest_main pthread)
target_compile_definitions(soak_suite PRIVATE TERCET_STORED="${PROJECT_SOURCE_DIR}/tests/tools/stored/0.1.0")
# Unlike the other tests, these spend their time in their own loops.
set_source_files_properties(workload.cpp PROPERTIES COMPILE_OPTIONS -O1)

add_executable(tercet_soak)
# LeakSanitizer only replaces the allocator, so it checks the very libraries that are shipped.
add_executable(tercet_soak_leaks EXCLUDE_FROM_ALL)
target_link_options(tercet_soak_leaks PRIVATE -fsanitize=leak)
foreach(program tercet_soak tercet_soak_leaks)
  target_link_libraries(${program} PRIVATE soak_suite)
  add_dependencies(${program} device_cpu device_gpu device_fpga)
endforeach()
