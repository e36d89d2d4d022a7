find_package(dnnl 3.11 REQUIRED)

tercet_sources(sources)
list(FILTER sources EXCLUDE REGEX /onednn/primitive.cpp$)
tercet_add_module(device_cpu ${sources})
target_link_libraries(device_cpu PRIVATE tercet_highway TBB::tbb)

tercet_add_module(companion_onednn onednn/primitive.cpp)
target_link_libraries(companion_onednn PRIVATE DNNL::dnnl)
add_dependencies(device_cpu companion_onednn)
