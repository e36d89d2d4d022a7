# startup.py links the drivers, each with the library of its engine's wheel. This target gives the linter their flags.
tercet_sources(sources)
add_library(benchmark_drivers OBJECT EXCLUDE_FROM_ALL ${sources})
target_link_libraries(benchmark_drivers PRIVATE Tercet::runtime)
target_include_directories(benchmark_drivers SYSTEM PRIVATE
  ${PROJECT_SOURCE_DIR}/.envs/test/lib/python3.12/site-packages/openvino/include)
