if(TARGET Tercet::runtime)
  return()
endif()
include("${CMAKE_CURRENT_LIST_DIR}/TercetTargets.cmake")

# The C++ library that Tercet brings, where it has one: the application's compiler may have an older one.
get_filename_component(_tercet_libstdcxx "${CMAKE_CURRENT_LIST_DIR}/../../libstdc++.so.6" ABSOLUTE)
if(EXISTS "${_tercet_libstdcxx}")
  set_property(TARGET Tercet::runtime APPEND PROPERTY INTERFACE_LINK_LIBRARIES "${_tercet_libstdcxx}")
endif()
unset(_tercet_libstdcxx)

# For devices and ops of the user's own.
add_library(Tercet::plugin INTERFACE IMPORTED)
set_target_properties(Tercet::plugin PROPERTIES
  INTERFACE_LINK_LIBRARIES Tercet::runtime
  INTERFACE_INCLUDE_DIRECTORIES "${CMAKE_CURRENT_LIST_DIR}/../../../include/tercet/third_party")
