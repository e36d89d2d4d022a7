find_package(nlohmann_json 3.11 REQUIRED)
find_library(ZIP_LIBRARY zip REQUIRED)
find_package(ZLIB REQUIRED)

tercet_add_importer(keras tensorflow_ops nlohmann_json::nlohmann_json ${ZIP_LIBRARY} ZLIB::ZLIB)
