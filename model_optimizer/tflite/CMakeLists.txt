find_package(flatbuffers CONFIG REQUIRED)

add_custom_command(OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/tflite_generated.h
  COMMAND flatbuffers::flatc --cpp -o ${CMAKE_CURRENT_BINARY_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/tflite.fbs
  DEPENDS tflite.fbs)
tercet_add_importer(tflite tensorflow_ops flatbuffers::flatbuffers)
target_sources(importer_tflite PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/tflite_generated.h)
target_include_directories(importer_tflite SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
