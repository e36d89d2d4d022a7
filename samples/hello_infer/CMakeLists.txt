# This folder also builds alone: cmake -S . -B build -DCMAKE_PREFIX_PATH=<Tercet's build folder or installation>
cmake_minimum_required(VERSION 3.20)
project(HelloInfer LANGUAGES CXX)

if(NOT TARGET Tercet::runtime)
  find_package(Tercet REQUIRED)
endif()

add_executable(hello_infer main.cpp)
target_link_libraries(hello_infer PRIVATE Tercet::runtime)
