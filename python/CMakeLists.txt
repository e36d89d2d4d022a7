# The wheel. scikit-build-core builds this folder; see pyproject.toml.
cmake_minimum_required(VERSION 3.26)
project(TercetPython LANGUAGES CXX)

cmake_path(GET PROJECT_SOURCE_DIR PARENT_PATH root)
set(TERCET_BUILD_DIR "" CACHE PATH "A finished build of Tercet; without one, Tercet is built here")
set(TERCET_OPTIONS "" CACHE STRING "More arguments for CMake, where Tercet is built here")
set(TERCET_DEPENDENCIES "$ENV{CONDA_PREFIX}" CACHE PATH "The environment made from environment.yml")

if(NOT TERCET_BUILD_DIR)
  set(TERCET_BUILD_DIR ${PROJECT_BINARY_DIR}/tercet)
  execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND ${CMAKE_COMMAND} -S ${root} -B ${TERCET_BUILD_DIR}
    -G ${CMAKE_GENERATOR} -DCMAKE_MAKE_PROGRAM=${CMAKE_MAKE_PROGRAM} -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}
    -DCMAKE_BUILD_TYPE=Release -DCMAKE_PREFIX_PATH=${TERCET_DEPENDENCIES}
    -DTERCET_BUILD_TESTS=OFF -DTERCET_BUILD_PROGRAMS=OFF ${TERCET_OPTIONS})
  execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND ${CMAKE_COMMAND} --build ${TERCET_BUILD_DIR})
endif()

find_package(Tercet REQUIRED PATHS ${TERCET_BUILD_DIR} NO_DEFAULT_PATH)
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module OPTIONAL_COMPONENTS Development.SABIModule)
find_package(nanobind CONFIG REQUIRED)

# Debian's pyconfig.h includes one from there, which a compiler with a sysroot of its own does not search.
add_compile_options("SHELL:-idirafter /usr/include")
nanobind_add_module(_tercet STABLE_ABI bindings.cpp request.cpp)
target_include_directories(_tercet PRIVATE ${root})
target_link_libraries(_tercet PRIVATE Tercet::runtime)
nanobind_add_stub(stub MODULE _tercet OUTPUT _tercet.pyi PYTHON_PATH $<TARGET_FILE_DIR:_tercet> DEPENDS _tercet)

install(TARGETS _tercet LIBRARY DESTINATION tercet)
install(FILES ${PROJECT_BINARY_DIR}/_tercet.pyi DESTINATION tercet)
install(CODE "execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND \"${Python_EXECUTABLE}\" \"${root}/cmake/bundle.py\"
  \"${TERCET_BUILD_DIR}\" \"\${CMAKE_INSTALL_PREFIX}/tercet\" --cmake \"${CMAKE_COMMAND}\" --for-wheel)")
