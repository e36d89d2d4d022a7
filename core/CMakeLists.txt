find_package(pugixml REQUIRED)
find_library(XXHASH_LIBRARY xxhash REQUIRED)

tercet_sources(sources)
set_source_files_properties(api/version.cpp PROPERTIES COMPILE_DEFINITIONS TERCET_VERSION="${PROJECT_VERSION}")
if(TERCET_SANITIZE STREQUAL thread)
  # It is only TBB's loop, inlined. It tells the sanitizer of the fork and the join, and the work stays instrumented.
  set_source_files_properties(support/parallel.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=thread)
endif()
add_library(tercet_runtime SHARED ${sources})
add_library(Tercet::runtime ALIAS tercet_runtime)

# Tests reach into the library. The one that is installed is linked from the same objects, and exports only the API.
file(GLOB_RECURSE headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/*.hpp)
set(exports ${CMAKE_CURRENT_BINARY_DIR}/exports.map)
add_custom_command(OUTPUT ${exports} DEPENDS ${headers} ${PROJECT_SOURCE_DIR}/cmake/Exports.cmake VERBATIM
  COMMAND ${CMAKE_COMMAND} "-DHEADERS=${headers}" -DOUTPUT=${exports} -P ${PROJECT_SOURCE_DIR}/cmake/Exports.cmake)
add_library(tercet_installed SHARED $<TARGET_OBJECTS:tercet_runtime> ${exports})
set_target_properties(tercet_installed PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR} LINK_DEPENDS ${exports} LINKER_LANGUAGE CXX)
target_link_options(tercet_installed PRIVATE LINKER:--version-script=${exports})
add_dependencies(tercet_installed tercet_runtime)
add_dependencies(tercet_programs tercet_installed)
install(TARGETS tercet_installed EXPORT Tercet LIBRARY DESTINATION lib)

foreach(library tercet_runtime tercet_installed)
  set_target_properties(${library} PROPERTIES
    OUTPUT_NAME tercet
    EXPORT_NAME runtime
    VERSION ${PROJECT_VERSION}
    SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  target_compile_features(${library} PUBLIC cxx_std_20)
  target_include_directories(${library} PUBLIC
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
  target_link_libraries(${library} PRIVATE
    fmt::fmt hwy::hwy pugixml::pugixml TBB::tbb ${XXHASH_LIBRARY} ${CMAKE_DL_LIBS} pthread)
  target_link_options(${library} PRIVATE LINKER:-Bsymbolic-functions)
endforeach()

add_library(tercet_plugin INTERFACE)
add_library(Tercet::plugin ALIAS tercet_plugin)
target_link_libraries(tercet_plugin INTERFACE Tercet::runtime fmt::fmt)
