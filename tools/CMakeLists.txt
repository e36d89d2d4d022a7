add_subdirectory(common)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
set(overlay_sources ${sources})
list(FILTER overlay_sources INCLUDE REGEX "/overlay[a-z_]*\\.cpp$")
list(REMOVE_ITEM sources ${overlay_sources})
tercet_add_program(tercet ${sources})
target_link_libraries(tercet PRIVATE tercet_apps)

if(TARGET fpga_images)
  target_sources(tercet PRIVATE ${overlay_sources})
  target_compile_definitions(tercet PRIVATE TERCET_HAS_OVERLAY)
  target_link_libraries(tercet PRIVATE fpga_design)
endif()
