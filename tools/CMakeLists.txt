tercet_sources(sources)
tercet_add_program(tercet ${sources})
target_link_libraries(tercet PRIVATE tercet_apps)
