# A folder named *_ops is a library that several importers share.
file(GLOB importer_lists CONFIGURE_DEPENDS */CMakeLists.txt)
set(library_lists ${importer_lists})
list(FILTER library_lists INCLUDE REGEX "_ops/CMakeLists.txt$")
list(FILTER importer_lists EXCLUDE REGEX "_ops/CMakeLists.txt$")
tercet_chosen_folders(importers ${importer_lists})
if(NOT importers)
  return()
endif()

find_package(protobuf CONFIG REQUIRED)

file(GLOB common_sources CONFIGURE_DEPENDS common/*.cpp)
add_library(importer_common STATIC ${common_sources})
target_link_libraries(importer_common PUBLIC Tercet::runtime fmt::fmt PRIVATE protobuf::libprotobuf)
set_target_properties(importer_common PROPERTIES CXX_VISIBILITY_PRESET hidden)

# importer_<format>.so from every source under the current folder, linked to the libraries that follow.
function(tercet_add_importer format)
  tercet_sources(sources)
  tercet_add_module(importer_${format} ${sources})
  target_link_libraries(importer_${format} PRIVATE importer_common ${ARGN})
endfunction()

# Compiles NAME.proto of the current folder into `target`, whose sources include "NAME.pb.h".
function(tercet_add_schema target name)
  set(generated ${CMAKE_CURRENT_BINARY_DIR}/${name}.pb.cc)
  add_custom_command(OUTPUT ${generated} ${CMAKE_CURRENT_BINARY_DIR}/${name}.pb.h
    COMMAND protobuf::protoc -I ${CMAKE_CURRENT_SOURCE_DIR} --cpp_out ${CMAKE_CURRENT_BINARY_DIR} ${name}.proto
    DEPENDS ${name}.proto)
  set_source_files_properties(${generated} PROPERTIES COMPILE_OPTIONS -w)
  target_sources(${target} PRIVATE ${generated})
  target_include_directories(${target} SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
  target_link_libraries(${target} PRIVATE protobuf::libprotobuf)
endfunction()

foreach(list ${library_lists})
  cmake_path(GET list PARENT_PATH folder)
  add_subdirectory(${folder} EXCLUDE_FROM_ALL)
endforeach()
foreach(folder ${importers})
  add_subdirectory(${folder})
endforeach()
