# Abseil, which comes with protobuf, has the checksum of TensorFlow's checkpoints.
tercet_add_importer(tensorflow tensorflow_ops absl::crc32c)
tercet_add_schema(importer_tensorflow tensorflow)
