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
