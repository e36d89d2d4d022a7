tercet_sources(sources)
tercet_add_program(benchmark_app ${sources})
target_link_libraries(benchmark_app PRIVATE tercet_apps)
