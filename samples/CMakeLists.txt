add_subdirectory(benchmark_app)

add_subdirectory(custom_op)
add_subdirectory(device_plugin)
add_subdirectory(hello_infer)

# These read pictures with what the programs share.
foreach(sample async_pipeline classify detect)
  file(GLOB sources CONFIGURE_DEPENDS ${sample}/*.cpp)
  add_executable(${sample} ${sources})
  target_link_libraries(${sample} PRIVATE tercet_apps)
endforeach()
target_link_libraries(detect PRIVATE ${PNG_LIBRARY})
