find_package(dnnl 3.11 REQUIRED)

tercet_sources(sources)
tercet_add_module(device_cpu ${sources})
target_link_libraries(device_cpu PRIVATE DNNL::dnnl hwy::hwy TBB::tbb)
# One build of the kernels for each vector width. They keep vectors in arrays, which rules out scalable ones.
target_compile_definitions(device_cpu PRIVATE "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_AVX3_DL|HWY_AVX3_ZEN4|\
HWY_AVX3_SPR|HWY_AVX10_2|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128|HWY_NEON_BF16)")
