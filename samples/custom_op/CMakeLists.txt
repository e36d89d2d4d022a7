# This folder also builds alone: cmake -S . -B build -DCMAKE_PREFIX_PATH=<Tercet's build folder or installation>
cmake_minimum_required(VERSION 3.20)
project(CustomOp LANGUAGES CXX)

if(NOT TARGET Tercet::plugin)
  find_package(Tercet REQUIRED)
endif()

add_executable(custom_op main.cpp)
target_link_libraries(custom_op PRIVATE Tercet::plugin)
