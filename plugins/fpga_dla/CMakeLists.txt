find_package(nlohmann_json 3.11 REQUIRED)
add_subdirectory(verilated)

# A part of the plugin, from the sources that match the patterns after its name.
function(fpga_add_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${ARGN})
  add_library(${name} STATIC ${sources})
  set_target_properties(${name} PROPERTIES CXX_VISIBILITY_PRESET hidden)
endfunction()

# What the compiler, the back ends and their tests share.
fpga_add_library(fpga_overlay isa/*.cpp driver/*.cpp timing/*.cpp)
target_link_libraries(fpga_overlay PUBLIC Tercet::runtime fmt::fmt PRIVATE nlohmann_json::nlohmann_json ${XXHASH_LIBRARY})

fpga_add_library(fpga_emulator emulator/*.cpp)
target_link_libraries(fpga_emulator PUBLIC fpga_overlay PRIVATE tercet_highway TBB::tbb)

fpga_add_library(fpga_compiler compiler/*.cpp)
target_link_libraries(fpga_compiler PUBLIC fpga_overlay)

fpga_add_library(fpga_runtime runtime/*.cpp)
target_link_libraries(fpga_runtime PUBLIC fpga_compiler PRIVATE TBB::tbb)

fpga_add_library(fpga_board board/*.cpp)
target_link_libraries(fpga_board PUBLIC fpga_overlay)

# The `tercet` program uses this too.
fpga_add_library(fpga_images images/*.cpp)
target_link_libraries(fpga_images PUBLIC fpga_verilated PRIVATE nlohmann_json::nlohmann_json)

fpga_add_library(fpga_design design/*.cpp)
target_link_libraries(fpga_design PUBLIC fpga_images fpga_compiler)

file(GLOB sources CONFIGURE_DEPENDS plugin/*.cpp)
tercet_add_module(device_fpga ${sources})
target_link_libraries(device_fpga PRIVATE fpga_runtime fpga_emulator fpga_verilated fpga_board fpga_images ${CMAKE_DL_LIBS})

# The plugin finds the images from its own place, in the build tree as in an installation.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/tercet)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/bitstreams ${PROJECT_BINARY_DIR}/share/tercet/bitstreams SYMBOLIC)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/bitstreams DESTINATION share/tercet)
