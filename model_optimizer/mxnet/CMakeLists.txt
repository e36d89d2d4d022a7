find_package(nlohmann_json 3.11 REQUIRED)
tercet_add_importer(mxnet nlohmann_json::nlohmann_json)
