find_package(ONNX REQUIRED)

file(GLOB common_sources CONFIGURE_DEPENDS common/*.cpp)
add_library(importer_common STATIC ${common_sources})
target_link_libraries(importer_common PUBLIC Tercet::runtime fmt::fmt)
set_target_properties(importer_common PROPERTIES CXX_VISIBILITY_PRESET hidden)

file(GLOB_RECURSE onnx_sources CONFIGURE_DEPENDS onnx/*.cpp)
tercet_add_module(importer_onnx ${onnx_sources})
# The message classes alone: libonnx itself holds every op's schema, which would slow each start.
target_link_libraries(importer_onnx PRIVATE importer_common ONNX::onnx_proto protobuf::libprotobuf)
