add_subdirectory(common)
add_subdirectory(benchmark_app)
add_subdirectory(hello_infer)
