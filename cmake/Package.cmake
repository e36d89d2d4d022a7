# The package that `find_package(Tercet)` finds, in the build tree and in an installation.
include(CMakePackageConfigHelpers)

# An application must load a C++ library at least as new as the one that Tercet's dependencies were built for, and
# its own compiler's may be older. So that one stands beside Tercet's, and applications link it.
find_file(TERCET_LIBSTDCXX libstdc++.so.6 PATHS ${CMAKE_PREFIX_PATH} PATH_SUFFIXES lib NO_DEFAULT_PATH)
if(TERCET_LIBSTDCXX)
  cmake_path(GET TERCET_LIBSTDCXX PARENT_PATH runtime_folder)
  foreach(library libstdc++.so.6 libgcc_s.so.1)
    file(REAL_PATH ${runtime_folder}/${library} real_library)
    configure_file(${real_library} ${PROJECT_BINARY_DIR}/lib/${library} COPYONLY)
    install(FILES ${PROJECT_BINARY_DIR}/lib/${library} DESTINATION lib)
  endforeach()
  set(TERCET_PC_LIBSTDCXX -l:libstdc++.so.6)
endif()

set(package_folder lib/cmake/Tercet)
configure_file(cmake/TercetConfig.cmake ${package_folder}/TercetConfig.cmake COPYONLY)
write_basic_package_version_file(${PROJECT_BINARY_DIR}/${package_folder}/TercetConfigVersion.cmake
  COMPATIBILITY SameMinorVersion)
export(TARGETS tercet_runtime NAMESPACE Tercet:: FILE ${PROJECT_BINARY_DIR}/${package_folder}/TercetTargets.cmake)

configure_file(cmake/tercet.pc.in tercet.pc @ONLY)

# plugin/fail.hpp needs this one header, of the version that Tercet was built with.
get_target_property(fmt_folder fmt::fmt INTERFACE_INCLUDE_DIRECTORIES)
configure_file(${fmt_folder}/fmt/base.h include/tercet/third_party/fmt/base.h COPYONLY)

install(DIRECTORY include/tercet ${PROJECT_BINARY_DIR}/include/tercet DESTINATION include COMPONENT development)
install(EXPORT Tercet NAMESPACE Tercet:: FILE TercetTargets.cmake DESTINATION ${package_folder} COMPONENT development)
install(FILES cmake/TercetConfig.cmake ${PROJECT_BINARY_DIR}/${package_folder}/TercetConfigVersion.cmake
  DESTINATION ${package_folder} COMPONENT development)
install(FILES ${PROJECT_BINARY_DIR}/tercet.pc DESTINATION lib/pkgconfig COMPONENT development)
