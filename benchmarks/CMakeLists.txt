if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_library(avx2_only MODULE avx2_only.cpp)
  set_target_properties(avx2_only PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endif()
