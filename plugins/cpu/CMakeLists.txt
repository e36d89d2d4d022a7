find_package(dnnl 3.11 REQUIRED)

tercet_sources(sources)
tercet_add_module(device_cpu ${sources})
target_link_libraries(device_cpu PRIVATE DNNL::dnnl tercet_highway TBB::tbb)
