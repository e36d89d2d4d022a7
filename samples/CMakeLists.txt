add_subdirectory(common)
add_subdirectory(hello_infer)
