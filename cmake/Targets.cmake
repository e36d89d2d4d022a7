# How every target of the project is compiled, and where it lands. The build tree is laid out as an installation is.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
# One search path serves both trees. CMake's own for the build tree has an empty entry: the current folder.
list(TRANSFORM CMAKE_PREFIX_PATH APPEND /lib OUTPUT_VARIABLE TERCET_DEPENDENCY_FOLDERS)
set(CMAKE_INSTALL_RPATH $ORIGIN/../lib ${TERCET_DEPENDENCY_FOLDERS})
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
# What running a model needs; the headers and the programs are components of their own.
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME runtime)
# Editing a library need not relink what uses it.
set(CMAKE_LINK_DEPENDS_NO_SHARED ON)

add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers -fno-semantic-interposition -fno-math-errno)
if(TERCET_WARNINGS_AS_ERRORS)
  add_compile_options(-Werror)
endif()
add_link_options(LINKER:--as-needed)
if(TERCET_SANITIZE)
  add_compile_options(-fsanitize=${TERCET_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -gline-tables-only)
  add_link_options(-fsanitize=${TERCET_SANITIZE})
  # The first checks indices within a container's capacity. Without the others, the types of protobuf and Abseil would
  # differ from those in their libraries.
  add_compile_definitions(_GLIBCXX_ASSERTIONS NDEBUG NDEBUG_SANITIZER)
  if(TERCET_SANITIZE STREQUAL thread)
    add_compile_options(-fsanitize-ignorelist=${PROJECT_SOURCE_DIR}/tests/soak/not_instrumented.txt)
    # It sees no access wider than 16 bytes, so the kernels are built for SSE2 alone.
    add_compile_definitions(TERCET_THREAD_SANITIZER HWY_COMPILE_ONLY_STATIC)
  endif()
else()
  # A sanitizer's runtime is linked into programs only, so with one every library has undefined symbols.
  add_link_options(LINKER:-z,defs)
endif()
# The cache tells builds apart by their IDs.
add_link_options(LINKER:--build-id)
# The linker must find the runtime's own dependencies, which CMake does not tell it for every target.
list(TRANSFORM TERCET_DEPENDENCY_FOLDERS PREPEND LINKER:-rpath-link, OUTPUT_VARIABLE dependency_options)
add_link_options(${dependency_options})
include_directories(${PROJECT_SOURCE_DIR})

find_package(fmt 11 REQUIRED)
find_package(hwy 1.3 REQUIRED)
find_package(TBB 2022.3 REQUIRED)

# One build of the kernels for each vector width. They keep vectors in arrays, which rules out scalable ones.
add_library(tercet_highway INTERFACE)
target_link_libraries(tercet_highway INTERFACE hwy::hwy)
target_compile_definitions(tercet_highway INTERFACE "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_AVX3_DL|\
HWY_AVX3_ZEN4|HWY_AVX3_SPR|HWY_AVX10_2|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128|HWY_NEON_BF16)")

# All that users run: the programs, with every plugin and importer.
add_custom_target(tercet_programs)

# Sets `variable` to every source file under the current folder.
function(tercet_sources variable)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  set(${variable} ${sources} PARENT_SCOPE)
endfunction()

# Sets `variable` to a C++ initialiser {"name", "text"} for each file that the patterns match. A name loses ".in".
function(tercet_embed_files variable)
  file(GLOB paths CONFIGURE_DEPENDS ${ARGN})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${paths})
  set(entries "")
  foreach(path IN LISTS paths)
    file(READ ${path} text)
    cmake_path(GET path FILENAME name)
    string(REGEX REPLACE "\\.in$" "" name ${name})
    string(APPEND entries "{\"${name}\", R\"embedded(${text})embedded\"},\n")
  endforeach()
  set(${variable} "${entries}" PARENT_SCOPE)
endfunction()

# Gives the folder of each CMakeLists.txt that follows an option TERCET_WITH_<its first word>, and sets `variable` to
# the folders that are on.
function(tercet_chosen_folders variable)
  set(chosen "")
  foreach(list ${ARGN})
    cmake_path(GET list PARENT_PATH folder)
    cmake_path(GET folder FILENAME name)
    string(REGEX MATCH "^[a-z]+" name ${name})
    string(TOUPPER ${name} name)
    option(TERCET_WITH_${name} "Build the module for ${name}" ON)
    if(TERCET_WITH_${name})
      list(APPEND chosen ${folder})
    else()
      set_property(GLOBAL PROPERTY TERCET_IS_PARTIAL ON)
    endif()
  endforeach()
  set(${variable} ${chosen} PARENT_SCOPE)
endfunction()

# A plugin or an importer: `name`.so, in the folder where core looks for them.
function(tercet_add_module name)
  add_library(${name} MODULE ${ARGN})
  target_link_libraries(${name} PRIVATE Tercet::runtime fmt::fmt)
  set_target_properties(${name} PROPERTIES
    PREFIX ""
    CXX_VISIBILITY_PRESET hidden
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/tercet
    INSTALL_RPATH "$ORIGIN/..;${TERCET_DEPENDENCY_FOLDERS}")
  install(TARGETS ${name} LIBRARY DESTINATION lib/tercet)
  add_dependencies(tercet_programs ${name})
endfunction()

# An installed program.
function(tercet_add_program name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE Tercet::runtime)
  install(TARGETS ${name} RUNTIME DESTINATION bin COMPONENT programs)
  add_dependencies(tercet_programs ${name})
endfunction()
