find_package(ONNX REQUIRED)

# The message classes alone: libonnx itself holds every op's schema, which would slow each start.
tercet_add_importer(onnx ONNX::onnx_proto protobuf::libprotobuf)
