# TensorFlow's ops. TFLite's operators and Keras's op layers mean the same, so all three importers link this.
tercet_sources(sources)
add_library(tensorflow_ops STATIC ${sources})
target_link_libraries(tensorflow_ops PUBLIC importer_common)
set_target_properties(tensorflow_ops PROPERTIES CXX_VISIBILITY_PRESET hidden)
