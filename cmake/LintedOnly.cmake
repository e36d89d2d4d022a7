# Sources that are built elsewhere, against packages of the Python environments. This target, which nothing builds, gives
# the linter their flags.
file(GLOB sources CONFIGURE_DEPENDS benchmarks/drivers/*.cpp python/*.cpp)
add_library(tercet_linted_only OBJECT EXCLUDE_FROM_ALL ${sources})
target_link_libraries(tercet_linted_only PRIVATE Tercet::runtime)
target_include_directories(tercet_linted_only SYSTEM PRIVATE
  .envs/test/lib/python3.12/site-packages/openvino/include
  .envs/python/lib/python3.12/site-packages/nanobind/include
  .envs/python/include/python3.12)
