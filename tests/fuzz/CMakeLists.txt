# `./run fuzz` builds these, with sanitizers. Other builds only give the linter their flags.
find_package(absl CONFIG REQUIRED)
find_package(pugixml REQUIRED)

add_library(fuzz_arrays OBJECT ${PROJECT_SOURCE_DIR}/tools/common/npy.cpp ${PROJECT_SOURCE_DIR}/tools/common/npz.cpp)
target_link_libraries(fuzz_arrays PUBLIC Tercet::runtime fmt::fmt ${ZIP_LIBRARY})

# What the harness does is no coverage of the product.
add_compile_options(-fno-sanitize=all)

add_library(fuzz_harness OBJECT harness.cpp mutation.cpp)
target_link_libraries(fuzz_harness PUBLIC Tercet::runtime fmt::fmt)
target_link_options(fuzz_harness INTERFACE -fsanitize=fuzzer)

add_executable(fuzz_readers reader_targets.cpp checksums.cpp)
target_link_libraries(fuzz_readers PRIVATE
  fuzz_harness fuzz_arrays importer_common pugixml::pugixml absl::crc32c ${XXHASH_LIBRARY})
foreach(format caffe darknet kaldi keras mxnet onnx tensorflow tflite)
  add_dependencies(fuzz_readers importer_${format})
endforeach()

add_executable(fuzz_overlay overlay_targets.cpp ../plugins/fpga_dla/verilated/random_job.cpp)
target_link_libraries(fuzz_overlay PRIVATE fuzz_harness fpga_emulator)
target_compile_definitions(fuzz_overlay PRIVATE TERCET_TEST_IMAGES="${PROJECT_SOURCE_DIR}/tests/plugins/fpga_dla/images")
