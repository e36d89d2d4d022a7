find_package(pugixml REQUIRED)
find_library(XXHASH_LIBRARY xxhash REQUIRED)

tercet_sources(sources)
add_library(tercet_runtime SHARED ${sources})
add_library(Tercet::runtime ALIAS tercet_runtime)
set_target_properties(tercet_runtime PROPERTIES
  OUTPUT_NAME tercet
  EXPORT_NAME runtime
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_compile_features(tercet_runtime PUBLIC cxx_std_20)
target_include_directories(tercet_runtime PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
target_link_libraries(tercet_runtime PRIVATE
  fmt::fmt hwy::hwy pugixml::pugixml TBB::tbb ${XXHASH_LIBRARY} ${CMAKE_DL_LIBS} pthread)
target_link_options(tercet_runtime PRIVATE LINKER:-Bsymbolic-functions)
set_source_files_properties(api/version.cpp PROPERTIES COMPILE_DEFINITIONS TERCET_VERSION="${PROJECT_VERSION}")
install(TARGETS tercet_runtime EXPORT Tercet LIBRARY DESTINATION lib)
