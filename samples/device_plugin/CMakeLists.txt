# This folder also builds alone: cmake -S . -B build -DCMAKE_PREFIX_PATH=<Tercet's installation>
cmake_minimum_required(VERSION 3.20)
project(MinimalDevice LANGUAGES CXX)

if(NOT TARGET Tercet::plugin)
  find_package(Tercet REQUIRED)
endif()

# The file's name gives the device's. Tercet finds it in a folder that TERCET_PLUGIN_PATH lists.
add_library(device_minimal MODULE device.cpp)
set_target_properties(device_minimal PROPERTIES PREFIX "" CXX_VISIBILITY_PRESET hidden)
target_link_libraries(device_minimal PRIVATE Tercet::plugin)
