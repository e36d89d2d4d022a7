find_package(nlohmann_json 3.11 REQUIRED)
add_subdirectory(verilated)

# What the compiler, both back ends and their tests share.
file(GLOB sources CONFIGURE_DEPENDS isa/*.cpp driver/*.cpp timing/*.cpp)
add_library(fpga_overlay STATIC ${sources})
set_target_properties(fpga_overlay PROPERTIES CXX_VISIBILITY_PRESET hidden)
target_link_libraries(fpga_overlay PUBLIC Tercet::runtime fmt::fmt PRIVATE nlohmann_json::nlohmann_json ${XXHASH_LIBRARY})

file(GLOB sources CONFIGURE_DEPENDS emulator/*.cpp)
add_library(fpga_emulator STATIC ${sources})
set_target_properties(fpga_emulator PROPERTIES CXX_VISIBILITY_PRESET hidden)
target_link_libraries(fpga_emulator PUBLIC fpga_overlay PRIVATE tercet_highway TBB::tbb)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS compiler/*.cpp)
add_library(fpga_compiler STATIC ${sources})
set_target_properties(fpga_compiler PROPERTIES CXX_VISIBILITY_PRESET hidden)
target_link_libraries(fpga_compiler PUBLIC fpga_overlay)

file(GLOB sources CONFIGURE_DEPENDS runtime/*.cpp)
add_library(fpga_runtime STATIC ${sources})
set_target_properties(fpga_runtime PROPERTIES CXX_VISIBILITY_PRESET hidden)
target_link_libraries(fpga_runtime PUBLIC fpga_compiler PRIVATE TBB::tbb)

file(GLOB sources CONFIGURE_DEPENDS plugin/*.cpp)
tercet_add_module(device_fpga ${sources})
target_link_libraries(device_fpga PRIVATE fpga_runtime fpga_emulator fpga_verilated ${CMAKE_DL_LIBS})

# The plugin finds the images from its own place, in the build tree as in an installation.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/tercet)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/bitstreams ${PROJECT_BINARY_DIR}/share/tercet/bitstreams SYMBOLIC)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/bitstreams DESTINATION share/tercet)
